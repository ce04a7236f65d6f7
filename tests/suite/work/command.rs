//! What the command is given, and what its end means for its item.

use serde_json::Value;

use super::*;
use crate::cli::at_terminal;

cases! {
    the_input_goes_to_stdin_and_stdout_is_the_output @ sqlite,
    fields_go_to_variables_and_never_into_a_shell_line @ sqlite,
    notes_that_no_variable_can_hold_are_made_to_fit @ sqlite,
    the_exit_status_decides_the_outcome @ sqlite,
    a_command_may_ignore_stdin_and_flood_stderr @ sqlite,
    an_output_that_cannot_be_saved_fails_its_item_for_good @ sqlite,
    a_command_that_cannot_start_releases_its_item_and_stops_the_worker @ sqlite,
    a_prompt_at_the_terminal_fails @ sqlite,
    stderr_is_escaped_for_a_terminal_only @ sqlite,
    an_output_is_saved_only_once_it_has_ended @ sqlite,
    children_end_with_their_command @ sqlite,
    the_command_does_not_get_the_api_key @ sqlite,
}

/// Returns what the terminal was sent.
fn drain_at_terminal(q: &TestQueue, script: &str) -> String {
    let mut command = binary().into_std();
    command.args(["work", &q.name, "--until-empty", "--", "/bin/sh", "-c", script]);
    command.env("WORKQUEUE_SERVER", format!("http://{}", q.api.address()));
    at_terminal(command).exp_eof().unwrap()
}

/// Each item's input is the script that is run for it.
async fn run_scripts(q: &TestQueue, flags: &str, scripts: &[&str]) -> (Ended, Vec<Item>) {
    q.create_all(scripts.iter().map(|script| item!(input = *script))).await;
    (drain(q, flags, r#"eval "$(cat)""#).await.well(), q.items().await)
}

async fn the_input_goes_to_stdin_and_stdout_is_the_output(w: &World) {
    let q = w.queue().await;
    let inputs = [String::new(), " é\0\r\n".to_owned(), text(MIB)];
    let ids = q.create_all(inputs.iter().map(|it| item!(input = it, reference = "INV-1"))).await;
    let ended = drain(&q, "--worker robot-1", "cat").await.well();

    let items = q.items().await;
    assert!(each!(items, output) == inputs);
    assert_eq!(each!(items, worker), ["robot-1"; 3]);
    assert_eq!(ended.results(), ["processed"; 3]);
    let first = ended.stdout.lines().next().unwrap();
    assert!(first.contains(&ids[0]) && first.ends_with("INV-1"), "{first}");
}

async fn fields_go_to_variables_and_never_into_a_shell_line(w: &World) {
    let q = w.queue().await;
    let (tags, due) = (["a, b".to_owned(), "c".to_owned()], timestamp(4_102_444_800, 0));
    let id = q.create(item!(name = "$(exit 1); '", tags = tags, due_time = due)).await.id;
    Work::start_program(&q, "--until-empty", &["env"]).end().await.well();

    let output = q.get(&id).await.output;
    let expected = ["NAME=$(exit 1); '", "TAGS=a, b\nc", "DUE_TIME=2100-01-01T00:00:00Z", "BATCH="];
    for variable in expected.into_iter().chain(["ATTEMPT=1", &format!("ID={id}")]) {
        assert!(output.contains(&format!("WORKQUEUE_ITEM_{variable}\n")), "{output}");
    }
    // With the lease's token, this would succeed as a repeat.
    for (_, value) in output.lines().filter_map(|line| line.split_once('=')) {
        assert!(q.try_report(&msg!(Lease, token = value), complete!()).await.is_err(), "{value}");
    }
}

async fn notes_that_no_variable_can_hold_are_made_to_fit(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    q.report(&lease, release!(notes = "\0".repeat(64 * KIB))).await;
    drain(&q, "", r#"printf %s "$WORKQUEUE_ITEM_NOTES""#).await.well();
    assert!(q.get(lease.id()).await.output == "\u{fffd}".repeat(32_000 / 3));
}

async fn the_exit_status_decides_the_outcome(w: &World) {
    let q = w.queue_with(rules!(retry_policy = policy!(initial_delay = secs(HOUR)))).await;
    let scripts =
        ["echo no such vendor >&2; exit 65", "echo later >&2; exit 75", "exit 3", "kill -KILL $$"];
    let (ended, items) = run_scripts(&q, "--json --requeue-delay 2h", &scripts).await;

    assert_eq!(each!(items, state()), [Error, Queued, Queued, Queued]);
    let failures = failures(&items);
    assert_eq!(each!(failures, kind())[2..], [ItException; 2]);
    assert_eq!(items[0].error_kind(), BusinessException);
    assert_eq!(each!(failures, code), ["EXIT_65", "", "EXIT_3", "SIGNAL_9"]);
    assert_eq!(failures[0].message, "no such vendor");
    assert!(failures[3].message.contains("SIGKILL"), "{failures:?}");
    assert_eq!((items[1].requeue_count, &*items[1].notes), (1, "later"));
    let delay = seconds_between(items[1].start_time, items[1].defer_time);
    assert_eq!(delay as i64 / MINUTE, 120);

    let lines = ended.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
    let lines: Vec<Value> = lines.collect();
    let results: Vec<_> = lines.iter().map(|line| &line["result"]).collect();
    assert_eq!(results, ["failed", "requeued", "retrying", "retrying"]);
    assert_eq!([&lines[0]["id"], &lines[0]["message"]], [&*items[0].id, "no such vendor"]);
    assert!(ended.stderr.contains("deferred or behind an ordering key: 3"), "{}", ended.stderr);
}

async fn a_command_may_ignore_stdin_and_flood_stderr(w: &World) {
    let q = w.queue().await;
    let id = q.create(item!(input = text(MIB))).await.id;
    let ended =
        drain(&q, "", "yes | head -c 3000000 >&2; echo the cause >&2; exit 65").await.well();
    let message = q.get(&id).await.last_failure.unwrap().message;
    assert!(message.ends_with("y\nthe cause") && message.len() <= 2 * KIB, "{message}");
    assert!(ended.stderr.len() > 3_000_000);
}

async fn an_output_that_cannot_be_saved_fails_its_item_for_good(w: &World) {
    let schema = msg!(Schema, kind = schema::Kind::JsonSchema(r#"{"type": "number"}"#.into()));
    let q = w.queue_with(Queue { output_schema: Some(schema), ..instant_retries(5) }).await;
    let scripts = ["yes | head -c 3000000", r"printf 'caf\351'", "printf []", "printf 1"];
    let (ended, items) = run_scripts(&q, "", &scripts).await;

    assert_eq!(ended.results(), ["failed", "failed", "failed", "processed"]);
    assert_eq!(each!(items, attempt), [1; 4]);
    let failures = failures(&items);
    assert_eq!(
        each!(failures, code),
        ["OUTPUT_TOO_LARGE", "OUTPUT_NOT_UTF8", "OUTPUT_REFUSED", ""]
    );
    assert!(failures[2].message.contains("number"), "{failures:?}");
    assert_eq!(each!(items[1..3], notes), ["caf\u{fffd}", "[]"]);
}

async fn a_command_that_cannot_start_releases_its_item_and_stops_the_worker(w: &World) {
    let q = w.queue().await;
    q.fill(2).await;
    Work::start_program(&q, "", &["./missing"]).end().await.badly("cannot start ./missing");
    let items = q.items().await;
    assert_eq!(each!(items, state()), [Queued; 2]);
    assert_eq!((each!(items, attempt), items[0].retry_count), (vec![1, 0], 0));
}

async fn a_prompt_at_the_terminal_fails(w: &World) {
    let q = w.queue().await;
    q.add("asks").await;
    drain_at_terminal(&q, "read answer < /dev/tty || exit 65");
    let failure = &failures(&q.items().await)[0];
    assert!(failure.message.contains("/dev/tty"), "{failure:?}");
}

async fn stderr_is_escaped_for_a_terminal_only(w: &World) {
    let q = w.queue().await;
    let (input, script) = ("a\x1b[2J\u{9b}b", r#"read -r line; echo "$line" >&2"#);
    q.create(item!(input = input)).await;
    let shown = drain_at_terminal(&q, script);
    assert!(shown.contains(r"a\u{1b}[2J\u{9b}b"), "{shown:?}");
    q.create(item!(input = input)).await;
    assert!(drain(&q, "", script).await.well().stderr.contains(input));
}

async fn an_output_is_saved_only_once_it_has_ended(w: &World) {
    let q = w.queue_with(instant_retries(5)).await;
    let scripts = ["echo 1; { sleep 2; echo 2; } &", "echo 1; sleep 100 &"];
    let (ended, items) = run_scripts(&q, "--concurrency 2", &scripts).await;
    assert_eq!(ended.results(), ["processed", "failed"]);
    assert_eq!([&items[0].output, &items[1].notes], ["1\n2\n", "1\n"]);
    let failure = &failures(&items)[1];
    assert_eq!(failure.code, "OUTPUT_UNFINISHED");
    assert!(failure.message.contains("redirect its stdout"), "{failure:?}");
}

async fn children_end_with_their_command(w: &World) {
    let q = w.queue().await;
    let id = q.add("parent").await.id;
    let work = Work::start(&q, "", &format!("{{ {WITH_CHILD}; }} > /dev/null; printf done"));
    assert_eq!(q.reaches(&id, Processed).await.output, "done");
    work.child_dies().await;
}

async fn the_command_does_not_get_the_api_key(w: &World) {
    let q = w.queue().await;
    let id = q.add("").await.id;
    let q = w.as_role(&q, "worker", &[]).await;
    Work::start_program(&q, "--until-empty", &["env"]).end().await.well();
    let output = q.get(&id).await.output;
    assert!(output.contains("WORKQUEUE_SERVER") && !output.contains(q.api.key().unwrap()));
}
