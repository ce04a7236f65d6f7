//! The cases that compare the load's rate on fresh stores.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::{
    Bench,
    features::Feature::{self, *},
    load::Load,
    report::{Bound, Side, milliseconds_since},
    site::{self, Site},
    watch::Watcher,
    workload::Workload::{self, Batch, Single},
};

pub const BOTH: &[Workload] = &[Single, Batch];

/// A replica uses its working set only if the journal's latest nonce is the one that it wrote.
const SPOIL_CACHE: &str = "
    CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.nonce := ~NEW.nonce; RETURN NEW; END';
    CREATE TRIGGER spoil BEFORE INSERT ON wq_journal FOR EACH ROW EXECUTE FUNCTION spoil()";

/// The rate after a warm-up.
pub async fn warm_rate(
    bench: &Bench,
    (site, load): (&Site<'_>, &Load<'_>),
    workload: Workload,
) -> Result<f64> {
    load.round(site, workload.shape(), bench.time() / 3).await?;
    load.round(site, workload.shape(), bench.time()).await
}

pub async fn fresh_rate(bench: &Bench, features: &[Feature], workload: Workload) -> Result<f64> {
    let mut site = Site::start(bench).await?;
    for feature in features {
        match feature {
            ApiKey => site.require_key().await?,
            NoCache => drop(site::execute(&site.database(), SPOIL_CACHE).await?),
            ThreeReplicas => {
                site.add_server().await?;
                site.add_server().await?;
            }
            _ => {}
        }
    }
    warm_rate(bench, (&site, &Load::create(&site, features).await?), workload).await
}

async fn compare(
    bench: &Bench,
    name: &str,
    [measured, baseline]: [&[Feature]; 2],
    (workloads, rounds, bound): (&[Workload], u32, Bound),
) -> Result<()> {
    for &workload in workloads {
        let rate = async |side| {
            let features = if side == Side::Measured { measured } else { baseline };
            fresh_rate(bench, features, workload).await
        };
        bench.compare(&format!("{name}, {workload}"), (rounds, "items/s", bound), rate).await?;
    }
    Ok(())
}

pub async fn features(bench: &Bench) -> Result<()> {
    let name = "References, schema, SLA, tags and ordering keys";
    let all = [References, Schema, Sla, Tags, OrderingKeys];
    compare(bench, name, [&all, &[]], (BOTH, bench.rounds, Bound::AtLeast(0.5))).await
}

pub async fn variations(bench: &Bench) -> Result<()> {
    let variations: [(_, &[_], &[_]); _] = [
        ("Random references", &[References], BOTH),
        ("Mixed priorities and due times", &[PrioritiesAndDueTimes], BOTH),
        ("Tags, and workers that filter by one", &[Tags, TagFilters], BOTH),
        ("A schema", &[Schema], BOTH),
        ("Ordering keys", &[OrderingKeys], BOTH),
        ("The caller's random ids", &[Ids], BOTH),
        ("64 KB payloads", &[LargePayloads], &[Single]),
        ("A connection for each worker", &[OwnConnections], BOTH),
        ("An API key", &[ApiKey], BOTH),
        ("Dequeue and Complete", &[Complete], &[Single]),
        ("A tenth fail and are retried", &[Failures], BOTH),
        ("HTTP/JSON", &[Json], &[Single]),
    ];
    for (name, features, workloads) in variations {
        compare(bench, name, [features, &[]], (workloads, 1, Bound::Free)).await?;
    }
    Ok(())
}

pub async fn queues(bench: &Bench) -> Result<()> {
    let rule = (BOTH, bench.rounds, Bound::AtLeast(0.5));
    compare(bench, "1,000 queues", [&[ThousandQueues], &[]], rule).await
}

pub async fn replicas(bench: &Bench) -> Result<()> {
    for (name, baseline, bound) in [
        ("Three replicas against one with no cache", &[NoCache][..], Bound::AtLeast(0.8)),
        ("Three replicas against one", &[], Bound::Free),
    ] {
        compare(bench, name, [&[ThreeReplicas], baseline], (BOTH, bench.rounds, bound)).await?;
    }
    Ok(())
}

/// The baseline runs for one quarter only, so the store's growth counts against the snapshot too.
pub async fn snapshot(bench: &Bench) -> Result<()> {
    const HOLD: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()";
    let (quarter, shape) = (Duration::from_secs(30).mul_f64(bench.scale), Single.shape());
    let mut silence = 0.0_f64;
    let last_quarter = async |side| {
        let (site, is_held) = (Site::start(bench).await?, side == Side::Measured);
        let load = Load::create(&site, &[]).await?;
        let (mut watcher, _) = Watcher::open(&site.connect(0).await?, false).await?;
        let _holder = site::execute(&site.database(), if is_held { HOLD } else { "" }).await?;
        let rounds = async {
            load.round(&site, shape, if is_held { 3 * quarter } else { quarter / 10 }).await?;
            load.round(&site, shape, quarter).await
        };
        let mut heard = Instant::now();
        let mut note = || {
            if is_held {
                silence = silence.max(milliseconds_since(heard));
            }
            heard = Instant::now();
        };
        let rate = tokio::select! {
            rate = rounds => rate?,
            Err(error) = watcher.catch_up(usize::MAX, |_| note()) => return Err(error),
        };
        watcher.catch_up(load.sent(), |_| note()).await?;
        ensure!(watcher.seen == load.sent(), "the watcher got too many events");
        Ok(rate)
    };
    let name = format!("The last quarter of a snapshot of {:?}, single", 4 * quarter);
    bench.compare(&name, (bench.rounds, "items/s", Bound::AtLeast(0.7)), last_quarter).await?;
    bench.figure(
        "A watcher's longest silence meanwhile",
        silence,
        None,
        "ms",
        Bound::Under(2000.0),
    );
    Ok(())
}
