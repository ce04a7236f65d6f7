//! The median time of every method, by gRPC and by JSON, and of the main commands.

mod scripts;

use std::{cell::RefCell, collections::HashSet, time::Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    Bench,
    api::{Api, METHODS, entries},
    features::{self, Feature::*},
    load::{QUEUE, fill},
    proto::*,
    report::{Bound, milliseconds_since, percentile},
    site::Site,
};

/// Makes a script's calls by one transport, and keeps their times under their names.
struct Timer {
    api: Api,
    times: RefCell<Vec<(String, Vec<f64>)>>,
}

impl Timer {
    fn note(&self, name: String, time: f64) {
        let mut times = self.times.borrow_mut();
        match times.iter_mut().find(|(known, _)| *known == name) {
            Some((_, samples)) => samples.push(time),
            None => times.push((name, vec![time])),
        }
    }

    /// The name begins with the method. The reply must have at least so many entries, so that a
    /// call which did nothing is not timed.
    async fn call(&self, name: &str, least: usize, request: Value) -> Result<Value> {
        let (time, reply) = self.api.timed(method_of(name), &request).await?;
        ensure!(entries(&reply) >= least, "{name} gave too little: {:.300}", reply.to_string());
        self.note(name.into(), time);
        Ok(reply)
    }
}

fn method_of(name: &str) -> &str {
    name.split_once(',').map_or(name, |(method, _)| method)
}

/// Fills the queue in 100 batches, and then processes, fails or holds some of the items.
async fn prepare(api: &Api, count: usize) -> Result<()> {
    let features = [References, Tags, PrioritiesAndDueTimes];
    api.send(features::queue(QUEUE, &features)).await?;
    let item = |index| {
        let mut item = features::item(index, &features);
        item.on_hold = index % 20 == 19;
        if index % 50 == 0 {
            item.due_time = features::hours_from_now(0.0);
        }
        item
    };
    for batch in 0..100 {
        let indexes = batch * count / 100..(batch + 1) * count / 100;
        fill(api, (QUEUE, &format!("batch-{batch}")), indexes, item).await?;
    }
    for worker in 0..100 {
        let (queue, max_items) = (QUEUE.into(), (count / 200) as i32);
        let worker = format!("worker-{worker}");
        let request = DequeueRequest { queue, max_items, worker, ..Default::default() };
        let leases = api.call::<_, DequeueResponse>(request).await?.leases;
        let outcomes = leases.iter().enumerate().map(|(at, Lease { token, .. })| match at % 10 {
            0 => json!({"fail": {"leaseToken": token, "noRetry": true, "failure": {"code": "E1"}}}),
            _ => json!({"complete": {"leaseToken": token}}),
        });
        api.timed("Settle", &json!({"outcomes": outcomes.collect::<Vec<_>>()})).await?;
    }
    for queue in 0..100 {
        api.send(features::queue(&format!("idle-{queue}"), &[])).await?;
    }
    Ok(())
}

pub async fn calls(bench: &Bench) -> Result<()> {
    let site = Site::start(bench).await?;
    let (grpc, count) = (site.connect(0).await?, bench.scaled(200_000).max(2000));
    prepare(&grpc, count).await?;
    let timers =
        [grpc.clone(), Api::json(site.url(0))?].map(|api| Timer { api, times: RefCell::default() });

    let mut untimed: HashSet<_> = METHODS.keys().cloned().collect();
    for script in scripts::all(bench) {
        let (began, mut rounds) = (Instant::now(), 0);
        while rounds < bench.rounds || began.elapsed() < bench.time() {
            for timer in &timers {
                script.run(timer, &grpc).await?;
            }
            rounds += 1;
        }
        let [by_grpc, by_json] = timers.each_ref().map(|timer| timer.times.take());
        for ((name, mut by_grpc), (_, mut by_json)) in by_grpc.into_iter().zip(by_json) {
            let [by_grpc, by_json] = [&mut by_grpc, &mut by_json].map(|all| percentile(all, 50));
            bench.figure(
                &format!("{name}: JSON against gRPC"),
                by_json,
                Some(by_grpc),
                "ms",
                Bound::Free,
            );
            untimed.remove(method_of(&name));
        }
    }
    ensure!(untimed.is_empty(), "no script calls {untimed:?}");
    commands(bench, &site, &grpc).await
}

async fn commands(bench: &Bench, site: &Site<'_>, api: &Api) -> Result<()> {
    let shown = NewItem { reference: "INV-1".into(), ..Default::default() };
    fill(api, (QUEUE, ""), 0..1, |_| shown.clone()).await?;
    let jobs = bench.scaled(300);
    for line in [
        "item add QUEUE --input {}",
        "item show QUEUE INV-1",
        "item list QUEUE",
        "item list QUEUE --limit 2000 --json",
        "queue stats QUEUE",
        "watch QUEUE --from-start --limit 2000",
        "work QUEUE --batch jobs --until-empty -- true",
        "work QUEUE --batch jobs --until-empty --concurrency 8 -- true",
    ] {
        let args: Vec<_> =
            line.split(' ').map(|it| if it == "QUEUE" { QUEUE } else { it }).collect();
        let (jobs, mut times) = (if args[0] == "work" { jobs } else { 0 }, Vec::new());
        for _ in 0..bench.rounds {
            fill(api, (QUEUE, "jobs"), 0..jobs, |index| features::item(index, &[])).await?;
            let (before, start) = (api.counts(QUEUE).await?.processed, Instant::now());
            site.command(&args).await.context("a command failed")?;
            times.push(milliseconds_since(start));
            let done = api.counts(QUEUE).await?.processed - before;
            ensure!(done == jobs as i64, "`{line}` processed {done} items of {jobs}");
        }
        let size = if jobs > 0 { format!(", {jobs} items") } else { String::new() };
        bench.figure(
            &format!("`{line}`{size}"),
            percentile(&mut times, 50),
            None,
            "ms",
            Bound::Free,
        );
    }
    Ok(())
}
