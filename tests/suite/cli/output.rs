use super::*;

cases! {
    errors_say_what_to_do_next @ sqlite,
    a_closed_pipe_ends_quietly @ sqlite,
    users_text_cannot_control_a_terminal_or_break_a_table @ sqlite,
    a_table_fits_its_terminal_and_keeps_ids_whole @ sqlite,
    completions_know_the_flags @ sqlite,
}

async fn errors_say_what_to_do_next(w: &World) {
    let user = User::of(w).await;
    user.run("queue pause Q --enqueue").await;
    for (line, parts) in [
        ("item add Other", ["no queue \"Other\"", "workqueue queue create"]),
        ("watch Other", ["no queue \"Other\"", "workqueue queue create"]),
        ("queue create q", ["already exists", "workqueue queue update"]),
        ("item show Q A", ["no item", "workqueue item list"]),
        ("item add Q", ["no new items", "workqueue queue resume"]),
    ] {
        assert_says(&user.fail(line).await, &parts);
    }
    w.stop().await;
    assert_says(&user.fail("queue list").await, &["no server answers", "workqueue serve"]);
}

async fn a_closed_pipe_ends_quietly(w: &World) {
    let user = User::of(w).await;
    user.queue.fill(1).await;
    for line in ["item list Q", "queue show Q --json", "watch Q --from-start", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let child = user.command(line).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let output = patiently(line, child.wait_with_output()).await.unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && !stderr.contains("pipe"), "{line}: {stderr}");
    }
}

async fn users_text_cannot_control_a_terminal_or_break_a_table(w: &World) {
    let user = User::of(w).await;
    let text = "a\u{1b}[2Jb\u{9b}c\rd\u{202e}e\nf";
    user.queue.update("description", rules!(description = text)).await;
    let lease = user.queue.start(item!(reference = "A", input = text)).await;
    user.queue.report(&lease, fail!(failure = msg!(Failure, message = text))).await;

    for (line, rows) in [
        ("queue list", Some(2)),
        ("item list Q", Some(2)),
        ("watch Q --from-start --limit 3", Some(3)),
        ("queue show Q", None),
        ("item show Q A", None),
        ("item show Q A --json", None),
    ] {
        let printed = user.run(line).await;
        assert!(printed.contains("[2Jb"), "{line}: {printed}");
        assert!(!printed.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}']), "{line}: {printed:?}");
        assert!(rows.is_none_or(|rows| printed.lines().count() == rows), "{line}: {printed}");
    }
    assert_eq!(user.json("item show Q A").await["input"], text);
}

async fn completions_know_the_flags(_: &World) {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_says(&result_of(binary().args(["completions", shell])).await, &["max-retries"]);
    }
}

async fn a_table_fits_its_terminal_and_keeps_ids_whole(w: &World) {
    let user = User::of(w).await;
    let item = item!(reference = text(200), name = text(200), due_time = w.after(DAY));
    let id = user.queue.create(item).await.id;
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        r#"stty cols 80 rows 24 && exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_workqueue"),
    ]);
    shell.args(["item", "list", "Q", "--server", &user.server()]);
    let table = at_terminal(shell).exp_eof().unwrap();
    assert_says(&table, &[&id, "xxx", "queued"]);
    // The terminal's reader gives the three bytes of "…" as three characters.
    assert!(table.lines().all(|line| line.chars().count() <= 82), "{table}");
}
