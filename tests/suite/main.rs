//! The behaviour suite: every case goes through a gRPC client, on SQLite and on PostgreSQL.
//!
//! A case is an `async fn(&World)`, listed in its topic's `cases!`. It gets a database and a clock of
//! its own, and is named like `postgres::leases::some_case`, so `cargo test sqlite::` or
//! `cargo test leases` picks some out. Without PostgreSQL its cases are ignored, unless `CI` is set.

#[macro_use]
mod support;

mod access;
mod backlogs;
mod backup;
mod batches;
mod circuit;
mod cli;
mod connections;
mod console;
mod creation;
mod dequeue;
mod dequeue_filters;
mod dry_runs;
mod editing;
mod expiry;
mod faults;
mod files;
mod follow_ups;
mod gateway;
mod item_filters;
mod leases;
mod limits;
mod listing;
mod mail;
mod monitoring;
mod notification_settings;
mod operators;
mod optimistic;
mod ordering;
mod overload;
mod payloads;
mod property;
mod queues;
mod races;
mod references;
mod retention;
mod retries;
mod review;
mod rule_fields;
mod schedules;
mod schemas;
mod server;
mod settle;
mod sla;
mod sqlite_file;
mod statistics;
mod store_link;
mod store_trouble;
mod stories;
mod subscriptions;
mod tls;
mod trimming;
mod updates;
mod views;
mod waiting;
mod watch;
mod webhooks;
mod work;

fn main() -> std::process::ExitCode {
    if std::env::args().nth(1).is_some_and(|word| word == faults::long_run::COMMAND) {
        return faults::long_run::main();
    }
    support::runner::run(&[
        access::bounds::CASES,
        access::changes::CASES,
        access::commands::CASES,
        access::disclosure::CASES,
        access::methods::CASES,
        backlogs::CASES,
        backup::copies::CASES,
        backup::fixtures::CASES,
        backup::refusals::CASES,
        backup::versions::CASES,
        batches::CASES,
        circuit::CASES,
        cli::actions::CASES,
        cli::apply::CASES,
        cli::items::CASES,
        cli::output::CASES,
        cli::queues::CASES,
        cli::watch::CASES,
        connections::CASES,
        console::actions::CASES,
        console::entries::CASES,
        console::files::CASES,
        console::forms::CASES,
        console::pages::CASES,
        console::safety::CASES,
        creation::CASES,
        dequeue::CASES,
        dequeue_filters::CASES,
        dry_runs::CASES,
        editing::CASES,
        expiry::CASES,
        faults::CASES,
        faults::lies::CASES,
        faults::syncs::CASES,
        files::export::CASES,
        files::loading::CASES,
        files::tables::CASES,
        files::values::CASES,
        files::workbooks::CASES,
        follow_ups::CASES,
        gateway::CASES,
        item_filters::CASES,
        leases::CASES,
        limits::CASES,
        listing::CASES,
        mail::CASES,
        monitoring::logs::CASES,
        monitoring::metrics::CASES,
        monitoring::probes::CASES,
        monitoring::traces::CASES,
        notification_settings::CASES,
        operators::CASES,
        optimistic::CASES,
        ordering::CASES,
        overload::CASES,
        payloads::CASES,
        property::CASES,
        queues::CASES,
        races::CASES,
        references::CASES,
        retention::CASES,
        retries::CASES,
        review::CASES,
        rule_fields::CASES,
        schedules::CASES,
        schemas::CASES,
        server::CASES,
        settle::CASES,
        sla::CASES,
        sqlite_file::CASES,
        statistics::CASES,
        store_link::CASES,
        store_trouble::CASES,
        stories::CASES,
        subscriptions::CASES,
        tls::CASES,
        trimming::CASES,
        updates::CASES,
        views::CASES,
        waiting::CASES,
        watch::CASES,
        webhooks::CASES,
        work::command::CASES,
        work::leases::CASES,
        work::signals::CASES,
        work::taking::CASES,
    ])
}
