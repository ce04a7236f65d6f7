//! The two steps by which a worker is stopped.

use rustix::process::kill_process_group;

use super::*;

cases! {
    an_exit_status_after_a_second_signal_is_not_retried @ sqlite,
    ctrl_c_lets_running_commands_finish @ sqlite,
    a_second_signal_stops_even_a_command_that_ignores_it @ sqlite,
    an_item_that_arrives_after_sigterm_is_not_left_leased @ sqlite,
}

async fn an_exit_status_after_a_second_signal_is_not_retried(w: &World) {
    let q = w.queue_with(instant_retries(5)).await;
    q.create_all(["0", "65"].map(|name| item!(name = name))).await;
    // They outlast the lease, so heartbeats must go on.
    let script = format!("trap 'sleep 3.5; echo paid; exit $WORKQUEUE_ITEM_NAME' TERM; {GATED}");
    let mut work = Work::start(&q, "--lease 3s --concurrency 2", &script);
    join_all(["0", "65"].map(|name| work.has_started(name))).await;
    work.terminate().await;
    work.terminate().await;

    assert_eq!(work.end().await.badly("second signal").results(), ["failed"; 2]);
    let items = q.items().await;
    assert_eq!(each!(failures(&items), code), ["STOPPED_EXIT_0", "EXIT_65"]);
    assert_eq!(items[0].notes, "paid\n");
}

async fn ctrl_c_lets_running_commands_finish(w: &World) {
    let q = w.queue().await;
    q.fill(2).await;
    let mut work = Work::start(&q, "", GATED);
    work.has_started("0").await;
    kill_process_group(work.pid(), Signal::INT).unwrap();
    work.shows("stderr", "stopping").await;
    work.open_gate();
    assert_eq!(work.end().await.well().results(), ["processed"]);
    assert_eq!(each!(q.items().await, attempt), [1, 0]);
}

async fn a_second_signal_stops_even_a_command_that_ignores_it(w: &World) {
    let q = w.queue().await;
    q.add("stubborn").await;
    let mut work = Work::start(&q, "", &format!("trap '' TERM; {WITH_CHILD}; wait"));
    work.shows("child", "").await;
    work.terminate().await;
    work.terminate().await;
    assert_eq!(work.end().await.badly("stopped by a second signal").results(), ["retrying"]);
    work.child_dies().await;
    assert_eq!(failures(&q.items().await)[0].code, "INTERRUPTED");
}

async fn an_item_that_arrives_after_sigterm_is_not_left_leased(w: &World) {
    let q = w.queue().await;
    q.add("first").await;
    let mut work = Work::start(&q, "", "true");
    work.shows("stdout", "processed").await;
    work.terminate().await;
    let id = q.add("late").await.id;
    work.end().await.well();
    assert_eq!(q.get(&id).await.state(), Queued);
}
