//! The long run: many rounds, over both stores and every kind of fault.

use std::{
    collections::BTreeSet,
    env,
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    process::ExitCode,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use super::{
    inject::Fault::{self, *},
    round::{Plan, Verdict},
    site::Store,
};
use crate::support::*;

pub const COMMAND: &str = "long-fault-run";

/// Each round has a store of its own, which bounds the run's memory and disk.
const FAULTS_IN_A_ROUND: usize = 25;

/// The rounds take these in turn, with so many faults of each kind.
const ROUNDS: [(Store, &[(Fault, usize)]); 5] = [
    (Store::Sqlite, &[(Kill, 17), (Freeze, 3), (FullDisk, 5)]),
    (
        Store::Postgres,
        &[
            (Kill, 5),
            (KillInTurn, 7),
            (Freeze, 4),
            (FreezeWithLock, 3),
            (CutBeforeCommit, 3),
            (CutAfterCommit, 3),
        ],
    ),
    (
        Store::Postgres,
        &[
            (FullDisk, 5),
            (DatabaseCrash, 6),
            (KillInTurn, 2),
            (CutBeforeCommit, 6),
            (CutAfterCommit, 6),
        ],
    ),
    (
        Store::Postgres,
        &[
            (Promotion, 5),
            (DatabaseCrash, 4),
            (Kill, 3),
            (FreezeWithLock, 1),
            (CutBeforeCommit, 6),
            (CutAfterCommit, 6),
        ],
    ),
    (
        Store::LonePostgres,
        &[
            (Promotion, 3),
            (DatabaseCrash, 3),
            (Kill, 2),
            (Freeze, 3),
            (CutBeforeCommit, 7),
            (CutAfterCommit, 7),
        ],
    ),
];

/// Checks the service's guarantees under faults. Needs root on Linux, and PostgreSQL.
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The server to test [default: the one built with the checker].
    #[arg(long, default_value = BINARY, hide_default_value = true)]
    server: PathBuf,
    /// Each has at least 25 faults.
    #[arg(long, default_value_t = 40)]
    rounds: usize,
    /// The least number of items in each round.
    #[arg(long, default_value_t = 25_000, value_parser = clap::value_parser!(u32).range(..=50_000))]
    items: u32,
    /// How many rounds run at once. Much of a round is waiting.
    #[arg(long, default_value_t = 3)]
    parallel: usize,
    /// Run only the round with this number.
    #[arg(long)]
    only: Option<usize>,
}

pub fn main() -> ExitCode {
    let options = Options::parse_from(env::args().skip(1));
    let began = Instant::now();
    let plans = plans(&options);
    let (waiting, verdicts) = (Mutex::new(plans.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..options.parallel {
            let lane = || {
                while let Some((number, plan)) = next() {
                    let verdict = run(*number, plan);
                    verdicts.lock().unwrap().extend(verdict.map(|it| (plan.store, it)));
                }
            };
            thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, lane).unwrap();
        }
    });

    let verdicts = verdicts.into_inner().unwrap();
    println!("\nSeed {}, {} s.", options.seed, began.elapsed().as_secs());
    print_figures(&verdicts);
    let passed = verdicts.iter().filter(|(_, verdict)| verdict.findings.count() == 0).count();
    println!("\n{passed} of {} rounds passed.", plans.len());
    if passed == plans.len() && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn plans(options: &Options) -> Vec<(usize, Plan)> {
    let server = options.server.canonicalize().expect("the server to test was not found");
    let mut rng = SmallRng::seed_from_u64(options.seed);
    let plan = |(store, kinds): &(Store, &[(Fault, usize)])| {
        let mut faults = Vec::from_iter(kinds.iter().flat_map(|&(kind, count)| vec![kind; count]));
        assert_eq!(faults.len(), FAULTS_IN_A_ROUND);
        faults.shuffle(&mut rng);
        let (seed, server, items) = (rng.random(), server.clone(), options.items as usize);
        Plan { seed, server, items, ..Plan::short(*store, &faults) }
    };
    let all = (1..=options.rounds).zip(ROUNDS.iter().cycle().map(plan));
    all.filter(|(number, _)| options.only.is_none_or(|only| only == *number)).collect()
}

/// `None` if the round could not be finished.
fn run(number: usize, plan: &Plan) -> Option<Verdict> {
    let began = Instant::now();
    let round = AssertUnwindSafe(|| runner::runtime().block_on(plan.run()));
    let verdict = panic::catch_unwind(round).map_err(|it| it.downcast::<runner::Skipped>());
    let summary = match &verdict {
        Ok(Verdict { faults, items, findings, .. }) => {
            format!(
                "{} faults, {items} items, {} violations\n{findings}",
                faults.len(),
                findings.count()
            )
        }
        Err(skipped) => {
            format!("not finished: {}", skipped.as_ref().map_or("see above", |it| it.0))
        }
    };
    let seconds = began.elapsed().as_secs();
    println!("Round {number} on {:?}, {seconds} s: {}", plan.store, summary.trim_end());
    verdict.ok()
}

fn print_figures(verdicts: &[(Store, Verdict)]) {
    let row = |name: &str, figure: &dyn Fn(&[&Verdict]) -> String| {
        let cells = [Some(true), Some(false), None].map(|on_sqlite| {
            let is_chosen =
                |store| on_sqlite.is_none_or(|wanted| wanted == (store == Store::Sqlite));
            let chosen = verdicts.iter().filter(|(store, _)| is_chosen(*store));
            figure(&Vec::from_iter(chosen.map(|(_, verdict)| verdict)))
        });
        println!("| {name} | {} |", cells.join(" | "));
    };
    let sum = |name: &str, count: &dyn Fn(&Verdict) -> usize| {
        row(name, &|verdicts| verdicts.iter().map(|it| count(it)).sum::<usize>().to_string());
    };
    let longest = |name: &str, time: &dyn Fn(&Verdict) -> Duration| {
        row(name, &|verdicts| {
            format!(
                "{:.1} s",
                verdicts.iter().map(|it| time(it)).max().unwrap_or_default().as_secs_f64()
            )
        });
    };
    println!("\n| | SQLite | PostgreSQL | All |\n| --- | --- | --- | --- |");
    for kind in BTreeSet::from_iter(verdicts.iter().flat_map(|(_, verdict)| &verdict.faults)) {
        sum(&format!("{kind:?}"), &|it| it.faults.iter().filter(|fault| *fault == kind).count());
    }
    sum("Faults", &|it| it.faults.len());
    sum("Items", &|it| it.items);
    sum("Events", &|it| it.events);
    sum("Calls with an unknown outcome", &|it| it.unknown_outcomes);
    longest("Longest stall", &|it| it.longest_stall);
    longest("Longest hold-up by a frozen lock", &|it| it.longest_hold_up);
    sum("Violations", &|it| it.findings.count());
}
