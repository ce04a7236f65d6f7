//! The cases that time single items while the server has much else to do.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::{task::spawn_blocking, time::sleep, try_join};

use crate::{
    Bench,
    api::Api,
    features::{self, EPOCH, Feature::*},
    load::{Load, all},
    proto::*,
    report::{Bound, milliseconds_since, percentile},
    site::Site,
    watch::{Page, Watcher},
    workload::Shape,
};

const CROWD: usize = 1000;
const QUIET: &str = "quiet";

pub async fn waiting(bench: &Bench) -> Result<()> {
    crowd(bench, 10, &[Paced, Stamps]).await?;
    crowd(bench, CROWD, &[Paced, Stamps, OwnConnections]).await
}

async fn crowd(bench: &Bench, connections: usize, features: &[features::Feature]) -> Result<()> {
    let site = Site::start(bench).await?;
    let load = Load::create(&site, features).await?;
    let mut watchers = Vec::new();
    for client in 0..connections {
        let api = site.connect(client).await?;
        for _ in 0..CROWD / connections {
            watchers.push(Watcher::open(&api, false).await?.0);
        }
    }

    let time = (bench.time() * bench.rounds).min(Duration::from_secs(120));
    let (items, delays) = (time.as_nanos().div_ceil(10_000_000) as usize, RefCell::new(Vec::new()));
    let note = |page: Page| {
        let now = EPOCH.elapsed().as_micros() as f64;
        let delay = |notes: &str| (now - notes.parse().unwrap_or(f64::NEG_INFINITY)) / 1000.0;
        delays.borrow_mut().extend(page.events.iter().map(|event| delay(&event.notes)));
    };
    let shape = Shape { clients: CROWD, items_per_call: 1, backlog: usize::MAX };
    let watch = all(watchers.iter_mut().map(|watcher| watcher.catch_up(items, note)));
    // The middle half has none of the setting up or winding down.
    let cpu = async {
        while load.sent() <= items / 4 {
            sleep(Duration::from_millis(10)).await;
        }
        let (start, before) = (Instant::now(), site.cpu_seconds()?);
        sleep(time / 2).await;
        let (seconds, after) = (start.elapsed().as_secs_f64(), site.cpu_seconds()?);
        Ok([0, 1].map(|at| 100.0 * (after[at] - before[at]) / seconds))
    };
    let counts = async || -> Result<(f64, f64)> {
        let metrics = site.metrics().await?;
        let count = |name| {
            let value = |line: &str| line.strip_prefix(name)?.trim().parse::<f64>().ok();
            metrics.lines().find_map(value).with_context(|| format!("the metrics lack {name}"))
        };
        Ok((count("workqueue_dequeue_wakes_total")?, count("workqueue_watch_reads_total")?))
    };
    let before = counts().await?;
    let (_, (), [server, clients]) = try_join!(load.round(&site, shape, time), watch, cpu)?;
    let mut delays = delays.into_inner();
    ensure!(delays.len() == CROWD * load.sent(), "the watchers did not get one event an item");

    let (after, sent) = (counts().await?, load.sent() as f64);
    let (wakes, reads) = ((after.0 - before.0) / sent, (after.1 - before.1) / sent);
    for (name, value, unit, bound) in [
        ("workers woken for an item", wakes, "workers", Bound::AtMost(1.0)),
        // An item has two commits: that of its create and hand-over, and that of its outcome.
        ("reads of the journal for an item", reads, "reads", Bound::AtMost(2.0)),
        ("create to watcher, p50", percentile(&mut delays, 50), "ms", Bound::Free),
        ("create to watcher, p99", percentile(&mut delays, 99), "ms", Bound::Under(50.0)),
        ("the server's CPU", server, "% of a core", Bound::Free),
        ("the clients' CPU", clients, "% of a core", Bound::Free),
    ] {
        let name = format!("1,000 workers, 1,000 watchers on {connections} connections: {name}");
        bench.figure(&name, value, None, unit, bound);
    }
    Ok(())
}

/// Gives the times of CreateItem, Dequeue and Complete. It has a thread of its own, so that the
/// flood's work in the client is not counted as the server's.
#[tokio::main(flavor = "current_thread")]
async fn probe(url: String, time: Duration) -> Result<[Vec<f64>; 3]> {
    let (api, began) = (Api::grpc(url, None).await?, Instant::now());
    let [mut creates, mut dequeues, mut completes] = [const { Vec::new() }; 3];
    while creates.is_empty() || began.elapsed() < time {
        let (item, start) = (features::item(creates.len(), &[]), Instant::now());
        let (queue, input) = (QUIET.to_owned(), item.input.clone());
        api.send(CreateItemRequest { queue, item: Some(item), ..Default::default() }).await?;
        creates.push(milliseconds_since(start));

        let start = Instant::now();
        let request = DequeueRequest { queue: QUIET.into(), ..Default::default() };
        let lease = api.call::<_, DequeueResponse>(request).await?.leases.pop();
        dequeues.push(milliseconds_since(start));
        let lease = lease.filter(|lease| lease.item.as_ref().is_some_and(|it| it.input == input));

        let (lease_token, start) = (lease.context("the item did not come")?.token, Instant::now());
        api.send(CompleteRequest { lease_token, ..Default::default() }).await?;
        completes.push(milliseconds_since(start));
    }
    Ok([creates, dequeues, completes])
}

pub async fn flood(bench: &Bench) -> Result<()> {
    let (shape, time) = (Shape { clients: 32, items_per_call: 500, backlog: 64_000 }, bench.time());
    let (mut quiet, mut flooded, mut rates) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.rounds {
        let site = Site::start(bench).await?;
        let load = Load::create(&site, &[]).await?;
        site.connect(0).await?.send(features::queue(QUIET, &[])).await?;
        let measure = async || {
            let url = site.url(0);
            sleep(time / 3).await;
            spawn_blocking(move || probe(url, time)).await?
        };
        quiet.push(measure().await?);
        let (rate, times) = try_join!(load.round(&site, shape, time + time / 3), measure())?;
        flooded.push(times);
        rates.push(rate);
    }
    let name = "A flood of 500-item calls from 32 producers and 32 workers";
    bench.figure(name, percentile(&mut rates, 50), None, "items/s", Bound::Free);
    for (at, method) in ["CreateItem", "Dequeue", "Complete"].into_iter().enumerate() {
        let [quiet, flooded] = [&quiet, &flooded].map(|rounds| {
            percentile(
                &mut rounds.iter().flat_map(|times| times[at].clone()).collect::<Vec<_>>(),
                99,
            )
        });
        let name = format!("{method} on another queue meanwhile, p99");
        bench.figure(&name, flooded, Some(quiet), "ms", Bound::Under(50.0));
    }
    Ok(())
}
