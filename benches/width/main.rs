//! Looks for slow corners: each feature and size against a baseline, on fresh servers on loopback.

mod api;
mod calls;
mod features;
mod large;
mod latency;
#[allow(unused, reason = "shared with `workqueue bench`")]
#[path = "../../src/cli/bench/ledger.rs"]
mod ledger;
mod load;
mod process;
mod rates;
mod report;
mod site;
mod skipped;
mod watch;
#[allow(unused, reason = "shared with `workqueue bench`")]
#[path = "../../src/cli/bench/workload.rs"]
mod workload;

use std::{cell::Cell, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Parser, ValueEnum};
use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
use tokio::{signal, task::coop::unconstrained};
use url::Url;
use workqueue::proto;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Exits with 3 if a figure missed its bound, and with 1 if a call or a check of the items failed.
#[derive(Parser)]
struct Bench {
    /// [default: all]
    cases: Vec<Case>,
    #[arg(long, default_value = env!("CARGO_BIN_EXE_workqueue"))]
    binary: PathBuf,
    /// A server on loopback, in which to make and drop databases [default: SQLite]
    #[arg(long, value_name = "URL")]
    postgres: Option<Url>,
    /// The length of a round, up to 60
    #[arg(long, default_value_t = 3.0)]
    seconds: f64,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=25))]
    rounds: u32,
    /// Shrinks the counts of items and the snapshot's two minutes, for a quick try
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(skip)]
    missed: Cell<bool>,
}

impl Bench {
    fn time(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.scale).ceil() as usize
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Case {
    /// References, a schema, an SLA, tags and ordering keys at once
    Features,
    /// Each feature and way of calling alone, for one round
    Variations,
    /// Statistics beside 2 million finished items; then 10 million stored
    Large,
    /// The load spread over 1,000 queues
    Queues,
    /// 1,000 waiting workers and 1,000 watchers
    Waiting,
    /// Three replicas on one queue (PostgreSQL)
    Replicas,
    /// A quiet queue beside a flooded one
    Flood,
    /// Dequeues beside a million urgent items that are not to be had
    Skipped,
    /// Dequeues and reads beside a million ready items that do not match
    Filters,
    /// The load while another connection holds a snapshot (PostgreSQL)
    Snapshot,
    /// Every method by gRPC and by JSON, and the main commands
    Calls,
}

async fn run(bench: &Bench) -> Result<()> {
    for case in if bench.cases.is_empty() { Case::value_variants() } else { &bench.cases } {
        let outcome = match case {
            Case::Replicas | Case::Snapshot if bench.postgres.is_none() => {
                eprintln!("{case:?} is left out: it needs --postgres");
                continue;
            }
            Case::Features => rates::features(bench).await,
            Case::Variations => rates::variations(bench).await,
            Case::Large => large::large(bench).await,
            Case::Queues => rates::queues(bench).await,
            Case::Waiting => latency::waiting(bench).await,
            Case::Replicas => rates::replicas(bench).await,
            Case::Flood => latency::flood(bench).await,
            Case::Skipped => skipped::skipped(bench).await,
            Case::Filters => skipped::filters(bench).await,
            Case::Snapshot => rates::snapshot(bench).await,
            Case::Calls => calls::calls(bench).await,
        };
        outcome.with_context(|| format!("in {case:?}"))?;
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let bench = Bench::parse();
    ensure!(bench.seconds > 0.0 && bench.seconds <= 60.0, "--seconds must be over 0, up to 60");
    ensure!(bench.scale > 0.0 && bench.scale <= 1.0, "--scale must be over 0, up to 1");
    let files = getrlimit(Nofile);
    setrlimit(Nofile, Rlimit { current: files.maximum, ..files })?;
    #[allow(deprecated, reason = "ring is the one provider in the build")]
    let tls = rustls::crypto::ring::default_provider();
    tls.install_default().map_err(|_| anyhow!("reqwest needs a TLS provider"))?;

    println!("{}", report::HEADER);
    tokio::select! {
        // Thousands of clients are futures of this one task, and would use up its budget.
        outcome = unconstrained(run(&bench)) => outcome?,
        _ = signal::ctrl_c() => bail!("interrupted"),
    }
    Ok(ExitCode::from(if bench.missed.get() { 3 } else { 0 }))
}
