//! Random scripts that mix every rule with clock jumps, restarts and changes of rules.
//!
//! The seed is fixed. `WORKQUEUE_TEST_SEED` and `WORKQUEUE_TEST_SCRIPTS` try others, and more.
//! A script that fails is cut down to the commands that it needs to fail, and printed.

mod at_once;
mod at_rest;
mod commands;
mod in_turn;
mod ledger;
mod messages;
mod model;
mod script;
mod stage;
mod subject;
mod themes;

use std::{
    env,
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::{Config, RngSeed, TestRunner},
};

pub use self::ledger::is_transition;
use self::{script::Command, stage::Stage};
use crate::support::*;

cases! {
    calls_in_turn_match_the_model,
    calls_at_once_keep_the_invariants,
}

const SHRINK_TIME: Duration = Duration::from_secs(30);

async fn calls_in_turn_match_the_model(w: &World) {
    try_scripts(w, 10, in_turn::run).await;
}

async fn calls_at_once_keep_the_invariants(w: &World) {
    try_scripts(w, 3, at_once::run).await;
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect(name))
}

async fn try_scripts<'a>(w: &'a World, count: u64, run: impl AsyncFn(Stage<'a>, &[Command])) {
    let rng_seed = RngSeed::Fixed(setting("WORKQUEUE_TEST_SEED", 1));
    let mut runner = TestRunner::new(Config { rng_seed, ..Config::default() });
    let first = w.queue().await;
    let replicas = [first.api.clone(), w.replica(&first).await.api];
    let fails = async |script: &[Command]| {
        let stage = Stage::new(w, &replicas).await;
        AssertUnwindSafe(run(stage, script)).catch_unwind().await.is_err()
    };
    for number in 1..=setting("WORKQUEUE_TEST_SCRIPTS", count) {
        let script = themes::script(number).new_tree(&mut runner).unwrap().current();
        if fails(&script).await {
            let lines = shrink(script, fails).await.into_iter().map(|it| format!("\n  {it:?}"));
            panic!("script {number} failed; cut down, it is:{}", String::from_iter(lines));
        }
    }
}

/// Leaves out ever shorter runs of commands. proptest's own shrinking cannot await, and takes far
/// more tries.
async fn shrink(mut script: Vec<Command>, fails: impl AsyncFn(&[Command]) -> bool) -> Vec<Command> {
    let deadline = Instant::now() + SHRINK_TIME;
    for length in [32, 16, 8, 4, 2, 1, 1] {
        let mut end = script.len();
        while end > 0 && Instant::now() < deadline {
            let start = end.saturating_sub(length);
            let shorter = [&script[..start], &script[end..]].concat();
            if fails(&shorter).await {
                script = shorter;
            }
            end = start;
        }
    }
    script
}
