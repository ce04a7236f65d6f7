use super::*;

cases! {
    it_creates_then_updates_then_does_nothing @ sqlite,
    it_leaves_an_operators_pause_alone @ sqlite,
    what_show_and_list_print_can_be_applied @ sqlite,
    a_mistake_is_placed_and_stops_the_whole_file @ sqlite,
    files_that_windows_saved_are_read @ sqlite,
    a_file_that_is_not_unicode_is_refused @ sqlite,
    json_is_read_as_the_gateway_reads_it @ sqlite,
}

const QUEUES: &str = "\
name: Q
retryPolicy: {maxRetries: 3}
---
name: Nightly
description: Räkningar
schedules:
  - {name: run, cron: 0 2 * * *}
";

impl User {
    async fn apply(&self, flags: &str, content: impl AsRef<[u8]>) -> String {
        let file = file(content);
        result_of(self.command(format!("queue apply {flags}").trim()).arg(file.path())).await
    }
}

async fn it_creates_then_updates_then_does_nothing(w: &World) {
    let user = User::of(w).await;
    let before = user.queue.update("sla", rules!(sla = secs(HOUR))).await;
    let nightly = TestQueue::named(&user.queue.api, "Nightly");
    let changes = "the queue Q.\n  max-retries: 10 -> 3\n  sla: 1h -> (none)\n";

    let trial = user.apply("--dry-run", QUEUES).await;
    assert_eq!(trial, format!("Would update {changes}Would create the queue Nightly.\n"));
    assert_eq!(user.queue.rules().await, before);
    nightly.try_rules().await.refused("QUEUE_NOT_FOUND");

    let first = user.apply("", QUEUES).await;
    assert_eq!(first, format!("Updated {changes}Created the queue Nightly.\n"));
    let applied = [user.queue.rules().await, nightly.rules().await];
    assert_eq!((applied[0].sla, applied[1].schedules[0].cron.as_str()), (None, "0 2 * * *"));

    let second = user.apply("", QUEUES).await;
    assert_eq!(second, "The queue Q is unchanged.\nThe queue Nightly is unchanged.\n");
    assert_eq!([user.queue.rules().await, nightly.rules().await], applied);
}

async fn it_leaves_an_operators_pause_alone(w: &World) {
    let user = User::of(w).await;
    user.queue.pause_dequeue(true).await;
    assert_says(&user.apply("", QUEUES).await, &["Updated", "It stays paused"]);
    assert!(user.queue.rules().await.dequeue_paused);
}

async fn what_show_and_list_print_can_be_applied(w: &World) {
    let user = User::of(w).await;
    user.apply("", QUEUES).await;
    let (shown, listed) =
        (user.run("queue show Nightly --json").await, user.run("queue list --json").await);
    let again = result_of(user.command("queue apply -").stdin(open(file(listed)))).await;
    assert_says(&again, &["Nightly is unchanged", "Q is unchanged"]);

    user.run("queue delete Nightly").await;
    assert_says(&user.apply("", shown).await, &["Created"]);
    assert_says(&user.apply("", QUEUES).await, &["Nightly is unchanged"]);
}

async fn a_mistake_is_placed_and_stops_the_whole_file(w: &World) {
    let user = User::of(w).await;
    for (rest, parts) in [
        ("- name: B\n  retryPolicy:\n    tries: 3\n  sla: 9s", ["\"B\": retryPolicy: ", "tries"]),
        ("- name: B\n  sla: 0s", ["\"B\"", "sla: must be"]),
        ("- sla: 5m", ["queue number 2: sla: ", "like 300s"]),
        ("- name: B\n  name: C", ["name", "line 3"]),
        ("- name: new", ["\"new\"", "twice"]),
    ] {
        let file = file(format!("- name: New\n{rest}\n"));
        assert_says(&complaint(user.command("queue apply").arg(file.path())).await, &parts);
    }
    assert_says(&user.fail("queue apply -").await, &["no queue"]);
    TestQueue::named(&user.queue.api, "New").try_rules().await.refused("QUEUE_NOT_FOUND");
}

async fn files_that_windows_saved_are_read(w: &World) {
    let user = User::of(w).await;
    user.apply("", QUEUES).await;
    let text = format!("\u{feff}{}", QUEUES.replace('\n', "\r\n"));
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [utf16, text.into_bytes()] {
        assert_says(&user.apply("", content).await, &["Q is unchanged", "Nightly is unchanged"]);
    }
}

async fn a_file_that_is_not_unicode_is_refused(w: &World) {
    let user = User::of(w).await;
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let start = utf16("\u{feff}name: Q\ndescription: a");
    for (content, encoding) in [
        (b"name: Q\ndescription: R\xe4kningar".to_vec(), "UTF-8"),
        ([&start[..], b"\x3d\xd8", &utf16("half a pair")].concat(), "UTF-16LE"),
        ([&start[..], b"b"].concat(), "UTF-16LE"),
        (utf16("name: Q\ndescription: no mark"), "UTF-8"),
    ] {
        for line in ["queue apply -", "item add Q --input-file -"] {
            let refusal = complaint(user.command(line).stdin(open(file(&content)))).await;
            assert_says(&refusal, &[&format!("not valid {encoding} text"), "save it as UTF-8"]);
        }
    }
    assert_eq!(user.queue.rules().await.description, "");
}

async fn json_is_read_as_the_gateway_reads_it(w: &World) {
    let user = User::of(w).await;
    user.apply("", r#"{"name": "Q", "retryPolicy": {"multiplier": 1.50}}"#).await;
    assert_says(
        &result_of(&mut user.command("queue show Q --json")).await,
        &["\"multiplier\": 1.5"],
    );

    let twice = file(r#"{"name": "Q", "retryPolicy": {"maxRetries": 1, "max_retries": 2}}"#);
    let refusal = complaint(user.command("queue apply").arg(twice.path())).await;
    assert_says(&refusal, &["retry_policy.max_retries: is also given as maxRetries"]);
}
