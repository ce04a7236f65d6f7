//! From the system calls: no reply precedes the sync of what it acknowledges.
//!
//! Each call carries a mark of its own, which is stored and also comes back in the reply. The first
//! write of the mark to the store's log must be followed by a whole sync of that file, before the
//! mark is first sent to the client.

use std::{collections::HashMap, fs, path::Path, process::Command};

use tempfile::TempDir;

use super::{
    findings::{Findings, Guarantee},
    history::Micros,
    site::{Replica, Store},
};
use crate::support::*;

cases! {
    no_reply_precedes_its_sync,
    a_missing_sync_is_caught,
}

const UNSYNCED: &str = "a reply came before its sync";
const MARK: &str = "mark-";
const MARK_LENGTH: usize = MARK.len() + 36;
const CLIENTS: usize = 4;
const ITEMS_EACH: usize = 3;

async fn no_reply_precedes_its_sync(w: &World) {
    trace_and_check(Store::of(w), true).await.0.assert_none();
}

async fn a_missing_sync_is_caught(w: &World) {
    let (findings, calls) = trace_and_check(Store::of(w), false).await;
    findings.assert_has(Guarantee::Durable, UNSYNCED);
    assert_eq!((findings.count(), findings.guarantees().count()), (calls, 1), "{findings}");
}

/// Also returns how many calls were made.
async fn trace_and_check(store: Store, syncs: bool) -> (Findings, usize) {
    let folder = TempDir::with_prefix("workqueue-").unwrap();
    let traces = folder.path().join("traces");
    let mut tracer = strace(&traces);
    let cluster = (store == Store::Postgres).then(|| {
        // The service must ask for the sync even where the database would not.
        let settings = [if syncs { "fsync=on" } else { "fsync=off" }, "synchronous_commit=off"];
        Cluster::start(Postgres::find().programs(), &tracer, &settings).unwrap()
    });
    if !syncs {
        // The server's syncs then succeed without being made.
        tracer.push("--inject=fsync,fdatasync:retval=0".into());
    }
    let file = folder.path().join("queues.db").display().to_string();
    let database = cluster.as_ref().map_or(file, |cluster| cluster.url("postgres"));
    let mut server = Replica::new(Path::new(BINARY), tracer, database);
    server.start().await;

    let q = TestQueue::create_on(server.api.clone(), rules!(name = "traced")).await;
    let marks = join_all((0..CLIENTS).map(|_| make_marked_calls(&q))).await.concat();
    // Its log ends only when strace has.
    server.take_process().terminate().await;
    drop(cluster);
    let to_clients = format!("TCP:[{}->", server.api.address());
    (check(&read_traces(&traces), &to_clients, &marks), marks.len())
}

/// The traced program stays the direct child, so that signals reach it.
fn strace(folder: &Path) -> Vec<String> {
    let trial = Command::new("strace").args(["--trace=none", "true"]).output();
    if !trial.is_ok_and(|trial| trial.status.success()) {
        skip("it needs strace, and the right to trace a child");
    }
    fs::create_dir(folder).unwrap();
    let words = "strace -D -ff --seccomp-bpf -ttt -T -yy -s 1000000 --signal=none \
        --trace=write,writev,pwrite64,pwritev,sendto,sendmsg,fsync,fdatasync";
    let output = format!("--output={}/thread", folder.display());
    words.split_whitespace().map(str::to_owned).chain([output]).collect()
}

async fn make_marked_calls(q: &TestQueue) -> Vec<String> {
    let mut marks = Vec::new();
    let mut mark = || {
        marks.push(format!("{MARK}{}", new_id()));
        // A page of the log may end in the middle of one.
        marks.last().unwrap().repeat(2)
    };
    for _ in 0..ITEMS_EACH {
        let reference = new_id();
        q.try_create(item!(name = mark(), reference = &reference)).await.unwrap();
        for report in [
            fail!(notes = mark(), retry_delay = secs(0)),
            requeue!(notes = mark(), until = delay(0)),
            release!(notes = mark()),
            complete!(output = mark()),
        ] {
            let own = only!(reference = reference.clone());
            let request = DequeueRequest { queue: q.name.clone(), worker: mark(), ..own };
            let leases = q.api.dequeue(request).await.unwrap().leases;
            q.report(&leases[0], report).await;
        }
    }
    marks
}

/// A system call that succeeded.
#[derive(Debug)]
struct Call {
    start: Micros,
    end: Micros,
    is_sync: bool,
    /// A path, or the ends of a connection.
    file: String,
    marks: Vec<String>,
}

impl Call {
    /// From a line like `1700000000.000001 fsync(5</data/queues.db-wal>) = 0 <0.000140>`.
    fn parse(line: &str) -> Option<Self> {
        let microseconds = |seconds: &str| seconds.replace('.', "").parse::<Micros>().ok();
        let (start, rest) = line.split_once(' ')?;
        let (name, rest) = rest.split_once('(')?;
        let (arguments, rest) = rest.rsplit_once(" = ")?;
        let (result, duration) = rest.strip_suffix('>')?.split_once(" <")?;
        // Neither an error nor a result that strace made up.
        result.parse::<usize>().ok()?;
        let file = arguments.split_once('<')?.1.split([',', ')']).next()?.strip_suffix('>')?;
        let marks =
            arguments.match_indices(MARK).filter_map(|(at, _)| arguments.get(at..at + MARK_LENGTH));
        Some(Self {
            start: microseconds(start)?,
            end: microseconds(start)? + microseconds(duration)?,
            is_sync: name.ends_with("sync"),
            file: file.to_owned(),
            marks: marks.map(str::to_owned).collect(),
        })
    }
}

/// Of all threads and processes, in the order that they began.
fn read_traces(folder: &Path) -> Vec<Call> {
    let mut calls = Vec::new();
    for file in fs::read_dir(folder).unwrap() {
        let trace = fs::read_to_string(file.unwrap().path()).unwrap();
        calls.extend(trace.lines().filter_map(Call::parse));
    }
    calls.sort_by_key(|call| call.start);
    calls
}

fn check(calls: &[Call], to_clients: &str, marks: &[String]) -> Findings {
    let first_with_each_mark = |is_wanted: &dyn Fn(&str) -> bool| {
        let wanted = calls.iter().rev().filter(|call| is_wanted(&call.file));
        let marked = wanted.flat_map(|call| call.marks.iter().map(move |mark| (mark, call)));
        marked.collect::<HashMap<_, _>>()
    };
    let writes = first_with_each_mark(&|file| file.ends_with("-wal") || file.contains("/pg_wal/"));
    let replies = first_with_each_mark(&|file| file.starts_with(to_clients));

    let mut findings = Findings::default();
    for mark in marks {
        let Some(reply) = replies.get(mark) else {
            findings.add(Guarantee::MeaningfulRun, "a reply is not in the trace", mark);
            continue;
        };
        let write = writes.get(mark);
        let is_synced = write.is_some_and(|write| {
            let mut syncs = calls.iter().filter(|call| call.is_sync && call.file == write.file);
            syncs.any(|sync| write.end <= sync.start && sync.end <= reply.start)
        });
        if !is_synced {
            let write = write.map(|write| (&write.file, write.end));
            findings.add(Guarantee::Durable, UNSYNCED, (mark, write, reply.start));
        }
    }
    findings
}
