//! One store that grows to 2 million finished items, and then to 10 million in all.

use std::{
    collections::HashMap,
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::time::interval;

use crate::{
    Bench,
    api::Api,
    load::{Load, QUEUE},
    process::peak_megabytes,
    proto::*,
    rates::{BOTH, fresh_rate, warm_rate},
    report::{Bound, Side, milliseconds_since},
    site::Site,
    workload::Workload::{Batch, Single},
};

pub async fn large(bench: &Bench) -> Result<()> {
    let mut site = Site::start(bench).await?;
    let load = Load::create(&site, &[]).await?;
    finish_up_to(&site, &load, bench.scaled(2_000_000)).await?;
    statistics(bench, &site, &load).await?;

    let waiting = bench.scaled(1_000_000);
    finish_up_to(&site, &load, 9 * waiting).await?;
    load.fill(&site, waiting).await?;
    let name = format!("{} stored, {waiting} of them waiting", load.sent());
    let time = restart(&mut site).await?;
    let label = format!("{name}: from a start after a kill to the first lease");
    bench.figure(&label, time, None, "ms", Bound::Under(1000.0));

    for &workload in BOTH {
        let rate = async |side| match side {
            Side::Baseline => fresh_rate(bench, &[], workload).await,
            Side::Measured => {
                load.standing.set(waiting);
                warm_rate(bench, (&site, &load), workload).await
            }
        };
        let rule = (bench.rounds, "items/s", Bound::AtLeast(0.7));
        bench.compare(&format!("{name}, {workload}"), rule, rate).await?;
    }
    let peak = peak_megabytes(&site.servers[0].0)? as f64;
    bench.figure(&format!("{name}: peak memory"), peak, None, "MB", Bound::Under(256.0));
    Ok(())
}

async fn finish_up_to(site: &Site<'_>, load: &Load<'_>, total: usize) -> Result<()> {
    while load.sent() < total {
        load.fill(site, (total - load.sent()).min(200_000)).await?;
        load.round(site, Batch.shape(), Duration::ZERO).await?;
    }
    Ok(())
}

async fn restart(site: &mut Site<'_>) -> Result<f64> {
    site.kill_servers().await?;
    let start = Instant::now();
    site.add_server().await?;
    let api = site.connect(0).await?;
    let mut reply: DequeueResponse =
        api.call(DequeueRequest { queue: QUEUE.into(), ..Default::default() }).await?;
    let time = milliseconds_since(start);
    let lease_token = reply.leases.pop().context("nothing was ready")?.token;
    api.send(ReleaseRequest { lease_token, ..Default::default() }).await?;
    Ok(time)
}

async fn statistics(bench: &Bench, site: &Site<'_>, load: &Load<'_>) -> Result<()> {
    let api = site.connect(0).await?;
    let keep_reading = async || -> Result<Infallible> {
        let mut ticks = interval(Duration::from_millis(200));
        loop {
            ticks.tick().await;
            tokio::try_join!(api.counts(QUEUE), site.metrics())?;
        }
    };
    let rate = async |side| {
        tokio::select! {
            rate = warm_rate(bench, (site, load), Single) => rate,
            Err(error) = keep_reading(), if side == Side::Measured => Err(error),
        }
    };
    let name = format!("{} finished, statistics and metrics five times a second", load.sent());
    bench.compare(&name, (bench.rounds, "items/s", Bound::AtLeast(0.9)), rate).await?;

    load.fill(site, 1000).await?;
    let (counts, metrics, listed) =
        (api.counts(QUEUE).await?, site.metrics().await?, list(&api).await?);
    for (state, label, count) in [
        (ItemState::Queued, "queued", counts.queued),
        (ItemState::Processing, "processing", counts.processing),
        (ItemState::Processed, "processed", counts.processed),
        (ItemState::OnHold, "on_hold", counts.on_hold),
        (ItemState::Error, "error", counts.error),
    ] {
        let listed = listed.get(&state).copied().unwrap_or(0);
        ensure!(count == listed, "{count} items are counted as {label}, and {listed} listed");
        let series = format!("workqueue_queue_items{{queue=\"{QUEUE}\",state=\"{label}\"}} ");
        let metric = metrics.lines().find_map(|line| line.strip_prefix(&series)?.parse().ok());
        ensure!(metric == Some(listed as f64), "{series}is {metric:?}, and {listed} are listed");
    }
    let total = listed.values().sum::<i64>() as f64;
    bench.figure("A full listing, equal to both", total, None, "items", Bound::Free);
    load.round(site, Batch.shape(), Duration::ZERO).await.map(drop)
}

async fn list(api: &Api) -> Result<HashMap<ItemState, i64>> {
    let mut request = ListItemsRequest { queue: QUEUE.into(), ..Default::default() };
    (request.page_size, request.omit_payloads) = (1000, true);
    let mut counts = HashMap::new();
    loop {
        let page: ListItemsResponse = api.call(request.clone()).await?;
        page.items.iter().for_each(|item| *counts.entry(item.state()).or_default() += 1);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(counts);
        }
    }
}
