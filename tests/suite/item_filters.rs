//! Every field of a filter, in each order, in pages and as a selection.

use std::collections::HashMap;

use crate::support::*;

cases! {
    references_states_failures_workers_and_times_each_narrow_a_filter,
    tags_and_batches_are_matched_exactly,
    sla_and_review_statuses_match_any_of_a_list,
    input_fields_match_by_path_and_text,
    a_few_matches_among_thousands_are_all_found_and_changed,
    a_search_that_runs_out_of_time_goes_on_from_its_token,
    an_edited_item_is_found_by_its_new_tags_and_input_only,
    an_unset_variable_cannot_widen_a_filter,
}

fn fields(pairs: &[(&str, &str)]) -> ItemFilter {
    let pairs = pairs.iter().map(|&(path, value)| (path.to_owned(), value.to_owned()));
    filter!(input_fields = HashMap::from_iter(pairs))
}

/// The filter must find the items with these names in each order, in small pages and in large, and
/// select as many.
async fn assert_finds(q: &TestQueue, filter: ItemFilter, names: &str) {
    let names = words(names);
    for order in [ItemOrder::OldestFirst, ItemOrder::NewestFirst, ItemOrder::NextUp] {
        let mut expected = each!(q.list(listing!(order = order, page_size = 1000)).await, name);
        expected.retain(|name| names.contains(name));
        for page_size in [1, 100] {
            let request = listing!(
                filter = filter.clone(),
                order = order,
                page_size = page_size,
                omit_payloads = page_size == 1
            );
            assert_eq!(each!(q.list(request).await, name), expected, "{order:?} {filter:?}");
        }
    }
    let report = q.act(Action::Delete, selection!(filter = filter, dry_run = true)).await;
    assert_eq!(report, msg!(ChangeReport, changed = names.len() as i64));
}

async fn references_states_failures_workers_and_times_each_narrow_a_filter(w: &World) {
    let q = w.queue().await;
    let coded = |kind: ErrorKind| {
        fail!(failure = msg!(Failure, kind = kind, code = "E1"), retry_delay = secs(0))
    };
    let reports =
        [complete!(), coded(BusinessException), coded(ItException), release!(), release!()];
    let mut times = Vec::new();
    for (n, report) in (0..).zip(reports) {
        times.push(w.after(-MINUTE));
        q.create(item!(
            name = n.to_string(),
            reference = format!("R{}", n % 2),
            priority = 100 - n
        ))
        .await;
        q.report(&q.take_with(dequeue!(worker = format!("robot {}", n % 2))).await, report).await;
        w.advance(HOUR);
    }
    q.add("5").await;
    let range =
        |from: usize, to: usize| msg!(TimeRange, start_time = times[from], end_time = times[to]);
    let filters = [
        (filter!(reference = "R0".to_owned()), "0 2 4"),
        (filter!(reference_prefix = "R".to_owned()), "0 1 2 3 4"),
        (filter!(states = [Queued as i32, Error as i32]), "1 2 3 4 5"),
        (filter!(error_kinds = [BusinessException as i32, ItException as i32]), "1"),
        (filter!(failure_code = "E1".to_owned()), "1 2"),
        (filter!(worker = "robot 0".to_owned()), "0 2 4"),
        (filter!(created = range(1, 4)), "1 2 3"),
        (filter!(finished = range(1, 4)), "1"),
    ];
    for (filter, names) in filters {
        assert_finds(&q, filter, names).await;
    }
}

async fn tags_and_batches_are_matched_exactly(w: &World) {
    let q = w.queue().await;
    let tagged = |name: &str, tags| item!(name = name, tags = words(tags));
    q.load("file", [tagged("0", "a b"), tagged("1", ""), tagged("2", "a")], false).await;
    q.load("file2", [tagged("3", "A ab \"a\" %")], false).await;
    q.create(NewItem { priority: 100, ..tagged("4", "b a") }).await;
    q.work(complete!()).await;
    q.create(NewItem { priority: 100, ..tagged("5", "a") }).await;
    let filters = [
        (filter!(tags = words("a")), "0 2 4 5"),
        (filter!(tags = words("a b")), "0 4"),
        (filter!(tags = words("%")), "3"),
        (filter!(tags = words("_")), ""),
        (filter!(excluded_tags = words("b A")), "1 2 5"),
        (filter!(tags = words("b"), states = [Processed as i32]), "4"),
        (filter!(batch = "file".to_owned()), "0 1 2"),
        (filter!(batch = "unknown".to_owned()), ""),
        (filter!(batch = "file".to_owned(), tags = words("a"), excluded_tags = words("b")), "2"),
    ];
    for (filter, names) in filters {
        assert_finds(&q, filter, names).await;
    }
}

async fn sla_and_review_statuses_match_any_of_a_list(w: &World) {
    use {ReviewStatus::*, SlaStatus::*};
    let q = w.queue().await;
    let due = |name: &str, hours: i64| item!(name = name, due_time = w.after(hours * HOUR));
    for item in [due("early", 1), due("late", -1), item!(name = "resolved")] {
        q.create(item).await;
        q.work(fail!(no_retry = true)).await;
    }
    q.review(&q.items().await[2].id, Resolved).await;
    q.create_all([item!(name = "none"), due("fine", 99), due("risky", 10), due("overdue", 1)])
        .await;
    w.advance(9 * HOUR);
    q.until("the timers", |stats| (stats.sla_at_risk, stats.sla_breached) == (1, 1)).await;
    let filters = [
        (filter!(sla_statuses = [OnTrack as i32]), "early fine"),
        (filter!(sla_statuses = [AtRisk as i32]), "risky"),
        (filter!(sla_statuses = [AtRisk as i32, Breached as i32]), "late risky overdue"),
        (filter!(review_statuses = [Unreviewed as i32]), "early late"),
        (filter!(review_statuses = [InReview as i32, Resolved as i32]), "resolved"),
        (filter!(review_statuses = [Unreviewed as i32], sla_statuses = [Breached as i32]), "late"),
    ];
    for (filter, names) in filters {
        assert_finds(&q, filter, names).await;
    }
}

async fn input_fields_match_by_path_and_text(w: &World) {
    let q = w.queue().await;
    let inputs = [
        r#"{"customer": {"country": "SE"}, "n": 7, "paid": true}"#,
        r#"{"customer": {"country": "S\u0045"}, "n": "7", "nul": "\u0000"}"#,
        r#"{"customer": {"country": "se"}, "n": 1.50, "lines": [{"sku": "A"}, {"sku": "B"}]}"#,
        r#"{"customer": "SE", "n": 123456789012345678901234567890, "paid": null, "lines": {"1": {"sku": "B"}}}"#,
        r#"{"customer": {"country": "SE"}, "n": 7"#,
        "",
        r#"["first", {"it's \"odd\"": "é%"}]"#,
    ];
    q.create_all(
        (0..)
            .zip(inputs)
            .map(|(n, input)| item!(name = n.to_string(), input = input, priority = 100 - n)),
    )
    .await;
    let filters: [(&[_], _); _] = [
        (&[("customer.country", "SE")], "0 1"),
        (&[("customer.country", "SE"), ("paid", "true")], "0"),
        (&[("customer", "SE")], "3"),
        (&[("customer", r#"{"country":"SE"}"#)], ""),
        (&[("n", "7")], "0 1"),
        (&[("n", "1.50")], "2"),
        (&[("n", "123456789012345678901234567890")], "3"),
        (&[("paid", "null")], ""),
        (&[("lines.1.sku", "B")], "2 3"),
        (&[("lines.0.sku", "B")], ""),
        (&[("0", "first"), ("1.it's \"odd\"", "é%")], "6"),
    ];
    for (pairs, names) in filters {
        assert_finds(&q, fields(pairs), names).await;
    }
}

async fn a_few_matches_among_thousands_are_all_found_and_changed(w: &World) {
    let q = w.queue().await;
    let item = |n: i32| {
        let rare = n % 1250 == 0;
        item!(
            name = n.to_string(),
            input = format!(r#"{{"rare": {rare}}}"#),
            tags = [rare.to_string()]
        )
    };
    q.create_all((0..=2500).map(item)).await;
    for filter in [fields(&[("rare", "true")]), filter!(excluded_tags = words("false"))] {
        assert_finds(&q, filter, "0 1250 2500").await;
    }
    assert_eq!(
        q.act(Action::Hold, selection!(filter = fields(&[("rare", "false")]))).await.changed,
        2498
    );
    assert_eq!(q.ready().await, "0 1250 2500");
}

async fn a_search_that_runs_out_of_time_goes_on_from_its_token(w: &World) {
    let q = w.queue().await;
    // On both sides of where the first stretch ends, from either end.
    let rare = [0, 2000, 2001, 2498, 2499, 4499];
    let item = |n| {
        let tags = if rare.contains(&n) { words("rare") } else { Vec::new() };
        item!(name = n.to_string(), tags = tags, input = r#"{"kind": "any"}"#)
    };
    q.try_batch(batch!(items = Vec::from_iter((0..4500).map(item)), batch = "all")).await.unwrap();
    let tagged = |filter| ItemFilter { tags: words("rare"), ..filter };
    let narrower = [
        filter!(),
        filter!(states = [Queued as i32]),
        filter!(batch = "all".to_owned()),
        fields(&[("kind", "any")]),
    ];
    for filter in narrower.map(tagged) {
        let mut expected = rare.map(|n| n.to_string());
        for order in [ItemOrder::OldestFirst, ItemOrder::NewestFirst] {
            let request = listing!(filter = filter.clone(), order = order, search_time = secs(0));
            let first = q.try_page(request.clone()).await.unwrap();
            assert_eq!(each!(first.items, name), expected[..2], "{order:?} {filter:?}");
            assert_eq!(each!(q.list(request).await, name), expected, "{order:?} {filter:?}");
            expected.reverse();
        }
    }
    q.try_page(listing!(search_time = secs(3))).await.refused("INVALID_FIELD");
}

async fn an_edited_item_is_found_by_its_new_tags_and_input_only(w: &World) {
    let q = w.queue().await;
    let id = q.create(item!(name = "n", tags = words("old"), input = r#"["old"]"#)).await.id;
    q.edit(&id, "tags input", edit!(tags = words("new"), input = r#"["new"]"#)).await;
    for (text, names) in [("old", ""), ("new", "n")] {
        assert_finds(&q, filter!(tags = words(text)), names).await;
        assert_finds(&q, fields(&[("0", text)]), names).await;
    }
}

async fn an_unset_variable_cannot_widen_a_filter(w: &World) {
    let q = w.queue().await;
    let filters = [
        ("sla_statuses", filter!(sla_statuses = [0])),
        ("review_statuses", filter!(review_statuses = [0])),
        ("tags[0]", filter!(tags = [String::new()])),
        ("excluded_tags[0]", filter!(excluded_tags = [String::new()])),
        ("batch", filter!(batch = String::new())),
        ("input_fields", fields(&[("a", "")])),
        ("input_fields", fields(&[("", "a")])),
    ];
    for (field, filter) in filters {
        let deleted = q.try_act(Action::Delete, selection!(filter = filter.clone())).await;
        deleted.invalid(&format!("selection.filter.{field}"));
        q.try_page(listing!(filter = filter)).await.invalid(&format!("filter.{field}"));
    }
}
