//! A slow, broken or pooled way to the store, and a replica whose clock is wrong.

use std::{fs, path::PathBuf, process::Stdio, time::Duration};

use tokio::{net::TcpStream, process::Command, time::timeout};
use url::Url;

use crate::support::{runner::skip, *};

cases! {
    calls_that_give_up_leave_no_transaction_open,
    a_silent_connection_is_given_up_and_service_resumes @ postgres,
    a_commit_that_is_only_slow_is_waited_for @ postgres,
    a_commit_with_no_answer_is_not_run_again @ postgres,
    connections_to_a_database_that_cannot_write_are_dropped @ postgres,
    notices_return_after_their_connection_ends_or_goes_silent @ postgres,
    pgbouncer_works_in_session_mode @ postgres,
    pgbouncer_in_transaction_mode_is_refused @ postgres,
    a_replicas_own_clock_counts_for_nothing @ postgres,
}

const CONNECTED: &str = "FROM pg_stat_activity WHERE datname = current_database() \
    AND application_name = 'workqueue'";

async fn calls_that_give_up_leave_no_transaction_open(w: &World) {
    let on_postgres = w.database().location().starts_with("postgres:");
    let (link, server, q) = if on_postgres {
        linked(w).await
    } else {
        let server = Process::start(&mut serve(&w.database().location())).await;
        let link = Link::to(server.api.address());
        let q = TestQueue::create_on(Api::connect(link.address), rules!(name = "linked")).await;
        (link, server, q)
    };
    link.set_delay(Duration::from_millis(2));
    let hasty = async |number: u64| {
        let call = async {
            match number % 5 {
                0 => q.try_create(item!(name = "hasty")).await.map(drop),
                1 => q.try_page(listing!()).await.map(drop),
                2 => q.try_stats().await.map(drop),
                3 => q.try_dequeue(dequeue!()).await.map(drop),
                _ => {
                    let queue = rules!(name = format!("hasty {number}"));
                    q.api.create_queue(msg!(CreateQueueRequest, queue = queue)).await.map(drop)
                }
            }
        };
        timeout(Duration::from_millis(1 + number * 7 % 50), call).await.is_err()
    };
    let mut gave_up = 0;
    for round in 0..40 {
        let calls = join_all((round * 25..(round + 1) * 25).map(hasty)).await;
        gave_up += calls.into_iter().filter(|gave_up| *gave_up).count();
    }
    assert!(gave_up >= 20, "only {gave_up} calls were cut short");
    link.set_delay(Duration::ZERO);

    let kept = join_all((0..100).map(|_| q.add("kept"))).await;
    eventually("every transaction to end", async || {
        let open = if on_postgres {
            format!("SELECT count(*) {CONNECTED} AND xact_start IS NOT NULL")
        } else {
            // Its first column is 1 if anyone reads or writes.
            "PRAGMA wal_checkpoint(TRUNCATE)".to_owned()
        };
        w.database().number(&open).await == 0
    })
    .await;
    server.kill().await;
    let q = TestQueue::named(&w.api().await, &q.name);
    for item in kept {
        assert_eq!(q.get(&item.id).await.name, "kept");
    }
}

async fn a_silent_connection_is_given_up_and_service_resumes(w: &World) {
    let (link, _server, q) = linked(w).await;
    let sprung = link.trap("wq_item_bodies", Mishap::SilenceAfter);
    // Nothing was committed, so the server tries again, and frees its own earlier lock.
    patiently("the create", join(q.add("first"), sprung)).await;

    link.set_down(true);
    let calls = join(q.try_create(item!(name = "lost")), q.try_stats());
    let (write, read) = patiently("the refusals", calls).await;
    write.refused("STORE_UNAVAILABLE");
    read.refused("STORE_UNAVAILABLE");

    link.set_down(false);
    eventually("reads to resume", async || q.try_stats().await.is_ok()).await;
    patiently("writes to resume", q.add("second")).await;
    assert_eq!(each!(q.items().await, name), ["first", "second"]);
}

async fn a_commit_that_is_only_slow_is_waited_for(w: &World) {
    let q = w.queue().await;
    w.database().stall_writes().await;
    let resume = async {
        let long = format!("SELECT count(*) {CONNECTED} AND xact_start < now() - interval '10s'");
        eventually("the write to be overdue", async || w.database().number(&long).await == 1).await;
        w.database().resume_writes().await;
    };
    join(q.add("slow"), resume).await;
    assert_eq!(w.api().await.scrape().await.get("commit_failures_total"), 0.0);
    assert_eq!(each!(q.items().await, name), ["slow"]);
}

async fn a_commit_with_no_answer_is_not_run_again(w: &World) {
    let (link, _server, q) = linked(w).await;
    for (mishap, stored) in [(Mishap::CutBefore, 0), (Mishap::CutAfter, 1)] {
        let item = item!(id = new_id(), reference = format!("{mishap:?}"));
        // A queue's first change is made under its lock, and so has a COMMIT.
        let q = TestQueue::create_on(q.api.clone(), rules!(name = format!("{mishap:?}"))).await;
        let (created, ()) = join(q.try_create(item.clone()), link.trap("COMMIT", mishap)).await;
        created.refused("STORE_UNAVAILABLE");
        let same = listing!(filter = filter!(reference = item.reference.clone()));
        assert_eq!(q.list(same.clone()).await.len(), stored);
        q.create(item).await;
        assert_eq!(q.list(same).await.len(), 1);
        q.assert_counts_are_exact().await;
    }
}

async fn connections_to_a_database_that_cannot_write_are_dropped(w: &World) {
    let database = w.database();
    let name = database.location().rsplit_once('/').unwrap().1.to_owned();
    let set_read_only = async |value: bool| {
        let sql = format!("ALTER DATABASE {name} SET default_transaction_read_only = {value}");
        database.execute(&format!("BEGIN READ WRITE; {sql}; COMMIT")).await;
    };
    let q = w.queue().await;
    // New connections then stay read-only for as long as they last, as on a standby.
    set_read_only(true).await;
    database.disconnect_all().await;
    q.try_create(item!()).await.refused("STORE_UNAVAILABLE");
    set_read_only(false).await;
    q.add("after the switch").await;
}

async fn notices_return_after_their_connection_ends_or_goes_silent(w: &World) {
    let (link, server, q) = linked(w).await;
    let elsewhere = TestQueue::named(&w.api().await, &q.name);
    let hears_again = async |breaks: f64| {
        server.api.metric_becomes("hearing_breaks_total", breaks).await;
        server.api.metric_becomes("hears_replicas", 1.0).await;
    };
    hears_again(0.0).await;
    link.cut();
    hears_again(1.0).await;

    let mut watcher = q.watch(watch!(event_types = [ItemCreated as i32])).await;
    assert_eq!(link.silence("LISTEN"), 1);
    let waiter = q.waiter().await;
    let id = elsewhere.add("by the poll").await.id;
    assert_eq!(waiter.lease().await.id(), id);
    assert_eq!(watcher.names(1).await, ["by the poll"]);
    hears_again(2.0).await;
}

struct PgBouncer {
    url: String,
    _process: tokio::process::Child,
    _settings: tempfile::TempDir,
}

impl PgBouncer {
    async fn start(w: &World, pool_mode: &str) -> Self {
        let mut url = Url::parse(&w.database().location()).unwrap();
        let (user, password) = (url.username(), url.password().unwrap());
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = tempfile::TempDir::with_prefix("workqueue-").unwrap();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user={user} password={password}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = {pool_mode}\n",
            url.port().unwrap()
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        let mut command = Command::new("/usr/sbin/pgbouncer");
        command.arg(folder.path().join("pgbouncer.ini")).stderr(Stdio::null()).kill_on_drop(true);
        if rustix::process::geteuid().is_root() {
            command.arg("--user=nobody");
        }
        let process = command.spawn().unwrap_or_else(|_| skip("PgBouncer is not installed"));
        eventually("PgBouncer", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok())
            .await;
        url.set_port(Some(port)).unwrap();
        Self { url: url.into(), _process: process, _settings: folder }
    }
}

async fn pgbouncer_works_in_session_mode(w: &World) {
    let pooler = PgBouncer::start(w, "session").await;
    let server = Process::start(&mut serve(&pooler.url)).await;
    let q = TestQueue::create_on(server.api.clone(), rules!(name = "pooled")).await;
    server.api.metric_becomes("hears_replicas", 1.0).await;
    let waiter = q.waiter().await;
    TestQueue::named(&w.api().await, &q.name).add("from elsewhere").await;
    assert_eq!(q.report(&waiter.lease().await, complete!()).await.state(), Processed);
    for items in join_all((0..50).map(|_| q.items())).await {
        assert_eq!(each!(items, name), ["from elsewhere"]);
    }
}

async fn pgbouncer_in_transaction_mode_is_refused(w: &World) {
    for mode in ["transaction", "transaction\nserver_round_robin = 1", "statement"] {
        let pooler = PgBouncer::start(w, mode).await;
        let printed = complaint(&mut serve(&pooler.url)).await;
        assert!(printed.contains("pool_mode to session"), "{printed}");
    }
    let tables = "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'wq%'";
    assert_eq!(w.database().number(tables).await, 0);
}

fn libfaketime() -> PathBuf {
    let folders = fs::read_dir("/usr/lib").into_iter().flatten().flatten();
    let mut paths = folders.map(|folder| folder.path().join("faketime/libfaketimeMT.so.1"));
    paths.find(|path| path.exists()).unwrap_or_else(|| skip("libfaketime is not installed"))
}

async fn a_replicas_own_clock_counts_for_nothing(w: &World) {
    for minutes in [10, -10] {
        let mut command = serve(&w.database().location());
        command.env("LD_PRELOAD", libfaketime()).env("FAKETIME", format!("{minutes:+}m"));
        let server = Process::start(command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1")).await;
        let right = w.queue().await;
        let wrong = TestQueue::named(&server.api, &right.name);
        let take = dequeue!(lease_duration = secs(5 * MINUTE));

        let deferred = right.create(item!(defer_time = w.after(5 * MINUTE))).await;
        for (giver, other) in [(&right, &wrong), (&wrong, &right)] {
            let item = giver.create(item!(expire_time = w.after(5 * MINUTE))).await;
            assert!(seconds_between(deferred.create_time, item.create_time) < 120.0);
            let lease = giver.take_with(take.clone()).await;
            other.assert_idle().await;
            assert_eq!(other.report(&lease, complete!()).await.state(), Processed);
        }
        assert_eq!(wrong.get(&deferred.id).await.state(), Queued);

        // The log has the replica's own time.
        let log = server.terminate().await.1;
        let logged = chrono::DateTime::parse_from_rfc3339(log.split(' ').next().unwrap()).unwrap();
        let ahead = logged.timestamp() - deferred.create_time.unwrap().seconds;
        assert!((ahead - minutes * MINUTE).abs() < 2 * MINUTE, "{ahead} s ahead");
    }
}
