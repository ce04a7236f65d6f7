use super::*;

cases! {
    add_takes_its_input_from_an_argument_a_file_or_stdin @ sqlite,
    times_are_local_unless_a_zone_is_given @ sqlite,
    edit_changes_and_clears_only_what_it_names @ sqlite,
    show_finds_by_id_or_reference_and_has_the_history @ sqlite,
    list_pages_up_to_its_limit @ sqlite,
    each_filter_narrows_a_list @ sqlite,
}

async fn add_takes_its_input_from_an_argument_a_file_or_stdin(w: &World) {
    let user = User::of(w).await;
    let line = "item add Q -r A -i one -p HIGH --name N --tag x --tag y --ordering-key K --hold";
    let id = user.json(line).await["id"].clone();
    result_of(user.command("item add Q -p low --input-file").arg(file("two\n").path())).await;
    result_of(user.command("item add Q -p 150 -i -").stdin(open(file("three")))).await;
    let repeat = user.json("item add Q -r A --skip-duplicate").await;
    assert_eq!((&repeat["id"], &repeat["created"]), (&id, &false.into()));

    let items = user.queue.items().await;
    assert_eq!(each!(items, input), ["one", "two\n", "three"]);
    assert_eq!(each!(items, priority), [100, 300, 150]);
    let first = &items[0];
    assert_eq!([&first.reference, &first.name, &first.ordering_key], ["A", "N", "K"]);
    assert_eq!((first.state(), first.tags.join(",")), (OnHold, "x,y".into()));
}

async fn times_are_local_unless_a_zone_is_given(w: &World) {
    let user = User::of(w).await;
    for (flag, typed, expected) in [
        ("defer", "2131-01-04", "2131-01-03T23:00:00Z"),
        ("due", "2131-01-04", "2131-01-04T22:59:59.999999Z"),
        ("due", "2131-07-04 08:00", "2131-07-04T06:00:00Z"),
        ("due", "2131-07-04T08:00:01.5Z", "2131-07-04T08:00:01.500Z"),
        ("due", "2131-07-04T08:00-05:00", "2131-07-04T13:00:00Z"),
        ("due", "2131-07-04 08:00 Asia/Tokyo", "2131-07-03T23:00:00Z"),
        ("due", "2131-07-04 +02:00", "2131-07-04T21:59:59.999999Z"),
        ("due", "2091-10-28T02:30+01:00", "2091-10-28T01:30:00Z"),
        // Here daylight saving repeats the day's last hour, and skips its first.
        ("due", "2091-10-27 Asia/Beirut", "2091-10-27T21:59:59.999999Z"),
        ("defer", "2091-03-25 Asia/Beirut", "2091-03-24T22:00:00Z"),
    ] {
        let added =
            result_of(user.command(&format!("item add Q --json --{flag}")).arg(typed)).await;
        assert_says(&added, &[&format!("\"{flag}Time\": \"{expected}\"")]);
    }
    user.run("item add Q -r A --expires 2h").await;
    let item = user.queue.try_find("A").await.unwrap();
    assert!((7100.0..=7200.0).contains(&seconds_between(item.create_time, item.expire_time)));

    assert_says(&user.fail("item add Q --due 2031-03-30T02:30").await, &["daylight saving"]);
    assert_says(&user.fail("item add Q --due 2031-10-26T02:30").await, &["repeats", "offset"]);
    assert_says(&user.fail("item add Q --due 04-03-31").await, &["write it like"]);
    assert_says(&user.fail("item add Q --due 2031-03-04T8pm").await, &["8pm"]);
}

async fn edit_changes_and_clears_only_what_it_names(w: &World) {
    let user = User::of(w).await;
    user.run("item add Q -r A -i old --name N --due 1h --tag x").await;
    user.run("item edit Q A -i new -p High --notes fixed --unset due,tags").await;
    let item = user.queue.try_find("A").await.unwrap();
    assert_eq!([item.input, item.name, item.notes], ["new", "N", "fixed"]);
    assert_eq!((item.priority, item.due_time, item.tags.len()), (100, None, 0));
    assert_says(&user.fail("item edit Q A").await, &["name a field"]);
}

async fn show_finds_by_id_or_reference_and_has_the_history(w: &World) {
    let user = User::of(w).await;
    let reference = new_id();
    let id = user.queue.create(item!(reference = &reference, input = "a\nb")).await.id;
    let lease = user.queue.take_with(dequeue!(worker = "robot")).await;
    let failure = msg!(Failure, kind = BusinessException, message = "no such supplier");
    user.queue.report(&lease, fail!(failure = failure)).await;

    let shown = user.run(&format!("item show Q {id}")).await;
    let history = ["History", "created", "dequeued by robot", "failed", "no such supplier"];
    assert_says(&shown, &["state error: business", "priority Normal", "input a\n b\n"]);
    assert_says(&shown, &history);
    let shown = user.json(&format!("item show Q {reference}")).await;
    assert_eq!([&shown["id"], &shown["history"][2]["type"]], [&id, "EVENT_TYPE_ITEM_FAILED"]);
}

impl User {
    async fn listed(&self, flags: &str, field: &str) -> Vec<String> {
        let items = self.json(&format!("item list Q {flags}")).await;
        items.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap().into()).collect()
    }
}

async fn list_pages_up_to_its_limit(w: &World) {
    let user = User::of(w).await;
    let ids = user.queue.fill(1003).await;
    assert_eq!(user.listed("--limit 1001", "id").await, ids[..1001]);
    assert_eq!(user.listed("-n 1 --order newest", "id").await, ids[1002..]);
    assert_says(&user.run("item list Q --all").await, &Vec::from_iter(ids.iter().map(|id| &**id)));
    for (limit, has_more) in [(1000, true), (1003, false)] {
        let output = user.command(&format!("item list Q -n {limit}")).output().await.unwrap();
        assert_eq!(String::from_utf8(output.stderr).unwrap().contains("--all"), has_more);
    }
}

async fn each_filter_narrows_a_list(w: &World) {
    let user = User::of(w).await;
    let queue = &user.queue;
    let input = r#"{"to": {"country": "SE"}}"#;
    queue.create(item!(name = "a", reference = "INV-1", tags = ["x".into()], input = input)).await;
    let lease = queue.take_with(dequeue!(worker = "robot")).await;
    queue
        .report(&lease, fail!(failure = msg!(Failure, kind = BusinessException, code = "E1")))
        .await;
    let late = item!(name = "b", reference = "PO-1", on_hold = true, due_time = w.after(-HOUR));
    queue.try_batch(batch!(batch = "june", items = [late])).await.unwrap();

    for (flags, expected) in [
        ("--state error,On-Hold", "ab"),
        ("--state on-hold", "b"),
        ("--state ITEM_STATE_QUEUED", ""),
        ("--error-kind business", "a"),
        ("--sla breached", "b"),
        ("--review unreviewed", "a"),
        ("--reference PO-1", "b"),
        ("--reference-prefix INV", "a"),
        ("--tag x", "a"),
        ("--without-tag x", "b"),
        ("--batch june", "b"),
        ("--created-since 1h --created-before 2131-01-01", "ab"),
        ("--created-since 2131-01-01", ""),
        ("--created-before 1h", ""),
        ("--finished-since 1h", "a"),
        ("--finished-before 1h", ""),
        ("--field to.country=SE", "a"),
        ("--failure-code E1", "a"),
        ("--worker robot", "a"),
    ] {
        assert_eq!(user.listed(flags, "name").await.concat(), expected, "{flags}");
    }
}
