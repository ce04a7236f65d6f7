//! Real server processes under faults, and a checker of what their clients saw.
//!
//! A *round* starts a site, sets clients to work on it, injects faults, lets the queues drain, and
//! then checks the history. docs/faults.md has the method. `WORKQUEUE_TEST_SEED` tries other seeds.

mod check;
mod clients;
mod disk;
mod findings;
mod history;
mod inject;
mod liar;
pub mod lies;
pub mod long_run;
mod round;
mod shim;
mod site;
pub mod syncs;

use self::{findings::Guarantee, inject::Fault, round::Plan, site::Store};
use crate::support::*;

cases! {
    servers_are_killed,
    replicas_die_in_turn @ postgres,
    a_server_freezes @ sqlite,
    a_replica_freezes_with_and_without_a_lock @ postgres,
    the_database_crashes @ postgres,
    a_synchronous_standby_is_promoted @ postgres,
    an_asynchronous_standby_is_caught_losing_work @ postgres,
    connections_are_cut_during_commit @ postgres,
    a_lone_replicas_optimistic_commits_are_cut @ postgres,
    the_disk_fills_up,
}

async fn survives(w: &World, faults: &[Fault]) {
    Plan::short(Store::of(w), faults).run().await.findings.assert_none();
}

async fn servers_are_killed(w: &World) {
    survives(w, &[Fault::Kill; 3]).await;
}

async fn replicas_die_in_turn(w: &World) {
    survives(w, &[Fault::KillInTurn; 2]).await;
}

async fn a_server_freezes(w: &World) {
    survives(w, &[Fault::Freeze]).await;
}

async fn a_replica_freezes_with_and_without_a_lock(w: &World) {
    survives(w, &[Fault::Freeze, Fault::FreezeWithLock]).await;
}

async fn the_database_crashes(w: &World) {
    survives(w, &[Fault::DatabaseCrash; 2]).await;
}

async fn a_synchronous_standby_is_promoted(w: &World) {
    survives(w, &[Fault::Promotion]).await;
}

async fn an_asynchronous_standby_is_caught_losing_work(w: &World) {
    let report = Plan::short(Store::of(w), &[Fault::AsynchronousPromotion]).run().await;
    report.findings.assert_has(Guarantee::Durable, "an acknowledged item is gone");
}

async fn connections_are_cut_during_commit(w: &World) {
    survives(w, &[Fault::CutBeforeCommit, Fault::CutAfterCommit].repeat(5)).await;
}

async fn a_lone_replicas_optimistic_commits_are_cut(_: &World) {
    let faults = [Fault::CutBeforeCommit, Fault::CutAfterCommit].repeat(3);
    let faults = [&faults[..], &[Fault::DatabaseCrash, Fault::Freeze]].concat();
    Plan::short(Store::LonePostgres, &faults).run().await.findings.assert_none();
}

async fn the_disk_fills_up(w: &World) {
    survives(w, &[Fault::FullDisk; 2]).await;
}
