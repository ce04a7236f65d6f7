//! What a call costs beside a million items that it must pass over, against a store without them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    Bench,
    api::entries,
    features::{self, Feature::References, hours_from_now},
    load::{QUEUE, fill},
    proto::*,
    report::{Bound, Side},
    site::Site,
};

const OTHER: &str = "other";
const TWICE: Bound = Bound::AtMost(2.0);

/// A name, a method, a request, how many entries its reply must have, and the bound on its cost.
type Probe = (&'static str, &'static str, Value, usize, Bound);

fn tagged(index: usize, prefix: &str, tag: &str) -> NewItem {
    let item = features::item(index, &[References]);
    NewItem { reference: format!("{prefix}{}", item.reference), tags: vec![tag.into()], ..item }
}

async fn start(bench: &Bench) -> Result<Site<'_>> {
    let site = Site::start(bench).await?;
    for queue in [QUEUE, OTHER] {
        site.connect(0).await?.send(features::queue(queue, &[])).await?;
    }
    Ok(site)
}

/// The mean time of the calls on a server that has just started. A median, or a server that still
/// had the wanted items in memory, would hide a scan that is made only once.
async fn cost(
    site: &mut Site<'_>,
    (name, method, request, expected, bound): &Probe,
) -> Result<f64> {
    // Those with no bound may test every item.
    let calls = if matches!(bound, Bound::Free) { 10 } else { 100 };
    if *method == "Dequeue" {
        let wanted = |index| tagged(index, "RARE-", "rare");
        fill(&site.connect(0).await?, (QUEUE, "rare"), 0..calls * expected, wanted).await?;
    }
    site.kill_servers().await?;
    site.add_server().await?;
    let (api, mut total) = (site.connect(0).await?, 0.0);
    for _ in 0..calls {
        let (time, reply) = api.timed(method, request).await?;
        ensure!(entries(&reply) == *expected, "{name} gave {} entries", entries(&reply));
        total += time;
    }
    Ok(total / calls as f64)
}

async fn compare(
    bench: &Bench,
    beside: &str,
    [empty, full]: &mut [Site<'_>; 2],
    probes: &[Probe],
) -> Result<()> {
    for probe @ (name, .., bound) in probes {
        let measure =
            async |side| cost(if side == Side::Measured { full } else { empty }, probe).await;
        let name = format!("{name} beside {beside}");
        bench.compare(&name, (bench.rounds, "ms", *bound), measure).await?;
    }
    Ok(())
}

pub async fn skipped(bench: &Bench) -> Result<()> {
    let count = bench.scaled(1_000_000);
    for kind in ["deferred", "blocked", "failed", "in another queue"] {
        let mut sites = [start(bench).await?, start(bench).await?];
        let api = sites[1].connect(0).await?;
        let urgent = |index| {
            let mut item = NewItem { priority: 100, ..features::item(index, &[]) };
            match kind {
                "deferred" => item.defer_time = hours_from_now(24.0),
                // A hundred keys, each behind an item on hold.
                "blocked" => {
                    (item.ordering_key, item.on_hold) = ((index % 100).to_string(), index < 100)
                }
                _ => {}
            }
            item
        };
        fill(&api, (if kind == "in another queue" { OTHER } else { QUEUE }, ""), 0..count, urgent)
            .await?;
        if kind == "failed" {
            // The quickest way to ERROR.
            api.timed("CancelItems", &json!({"selection": {"queue": QUEUE, "all": true}})).await?;
        }
        let probes = [
            ("A dequeue", "Dequeue", json!({"queue": QUEUE}), 1, TWICE),
            ("An empty dequeue", "Dequeue", json!({"queue": QUEUE}), 0, TWICE),
        ];
        compare(bench, &format!("{count} urgent items {kind}"), &mut sites, &probes).await?;
    }
    Ok(())
}

pub async fn filters(bench: &Bench) -> Result<()> {
    let (count, mut sites) = (bench.scaled(1_000_000), [start(bench).await?, start(bench).await?]);
    let common = |index| tagged(index, "", "common");
    fill(&sites[1].connect(0).await?, (QUEUE, "common"), 0..count, common).await?;
    for site in &sites {
        let held = |n| NewItem { reference: format!("HELD-{n}"), on_hold: true, ..common(n) };
        fill(&site.connect(0).await?, (QUEUE, ""), 0..100, held).await?;
    }
    let by = |name, filter, bound| {
        (name, "Dequeue", json!({"queue": QUEUE, "filter": filter}), 1, bound)
    };
    let held = json!({"queue": QUEUE, "filter": {"states": ["ITEM_STATE_ON_HOLD"]}});
    let probes = [
        by("A dequeue by a rare tag", json!({"tags": ["rare"]}), TWICE),
        by("A dequeue by a rare prefix", json!({"referencePrefix": "RARE-"}), TWICE),
        by("A dequeue by batch", json!({"batch": "rare"}), TWICE),
        ("A get by reference", "GetItem", json!({"queue": QUEUE, "reference": "HELD-7"}), 1, TWICE),
        ("A list by state", "ListItems", held, 100, TWICE),
        by("A dequeue by excluded tags", json!({"excludedTags": ["common"]}), Bound::Free),
    ];
    let beside = format!("{count} ready items");
    compare(bench, &beside, &mut sites, &probes).await?;

    for site in &sites {
        let wide = |index| tagged(index, "WIDE-", "wide");
        fill(&site.connect(0).await?, (QUEUE, ""), 0..5000, wide).await?;
    }
    let wide =
        by("A dequeue by a prefix of 5,000", json!({"referencePrefix": "WIDE-"}), Bound::Free);
    compare(bench, &beside, &mut sites, &[wide]).await
}
