//! Creating and changing queues and items.

use super::*;

cases! {
    a_queue_is_created_paused_and_deleted,
    only_the_edited_rules_change,
    a_refused_rule_is_shown_beside_its_field,
    an_item_is_added_once_however_often_its_form_is_sent,
    an_edit_leaves_the_other_fields_as_they_are,
    an_edited_input_keeps_its_line_ends_and_is_queried_if_it_breaks,
    an_input_is_edited_by_key_beside_someone_else,
    a_shorter_retention_is_queried_first,
}

async fn a_queue_is_created_paused_and_deleted(w: &World) {
    let b = Browser::of(w).await;
    let form = b.get("/new-queue").await;
    form.says(200, "No: a reference may be repeated");
    let page = b.press(&form, "Create queue", &[("name", "Invoices"), ("sla", "4h")]).await;
    page.says(200, "This queue has no items yet");
    let q = TestQueue::named(&w.api().await, "Invoices");
    assert_eq!(q.rules().await.sla, Some(secs(4 * HOUR)));
    for (name, words) in [("invoices", "already exists"), ("", "ust")] {
        b.press(&form, "Create queue", &[("name", name)]).await.refuses("name", name, words);
    }

    b.press(&page, "Pause queue", &[("dequeue", "true")]).await.says(200, "Resume queue");
    assert!(q.rules().await.dequeue_paused && !q.rules().await.enqueue_paused);

    q.add("one").await;
    let question = b.get("/queues/Invoices/delete").await;
    question.says(200, "with its 1 item");
    b.press(&question, "Delete queue", &[("name", "yes")]).await.refuses("name", "yes", "not its");
    b.press(&question, "Delete queue", &[("name", "Invoices")]).await.says(200, "no queue yet");
}

async fn only_the_edited_rules_change(w: &World) {
    let rules = rules!(
        sla = secs(HOUR),
        ordering_skips_errors = true,
        rate_limit = rate(5, 10, 3),
        input_schema = schema("{\r\n}\n")
    );
    let (b, q) = (Browser::of(w).await, w.queue_with(rules).await);
    let page = b.get(&path_of(&q, "/rules")).await;
    b.press(&page, "Save rules", &[]).await.says(200, "Nothing was changed");

    let before = q.update("description", rules!(description = "by another")).await;
    let changes =
        [("sla", ""), ("ordering-skips-errors", ""), ("rate-limit", "100/m"), ("max-retries", "0")];
    b.press(&page, "Save rules", &changes).await.says(200, "Saved the rules");
    let after = q.rules().await;
    let expected = Queue {
        sla: None,
        ordering_skips_errors: false,
        rate_limit: Some(rate(100, 60, 3)),
        retry_policy: before.retry_policy.map(|it| RetryPolicy { max_retries: Some(0), ..it }),
        version: before.version + 1,
        ..before
    };
    assert_eq!(after, expected);

    let page = b.press(&page, "Save rules", &[("description", "mine")]).await;
    page.refuses("description", "mine", "by another");
    b.press(&page, "Save rules", &[]).await.says(200, "mine");
}

async fn a_refused_rule_is_shown_beside_its_field(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let (page, before) = (b.get(&path_of(&q, "/rules")).await, q.rules().await);
    for (name, typed, words) in [
        ("lease", "soon", "like 30s"),
        ("lease", "8d", "Must"),
        ("max-retries", "-1", "whole number"),
        ("input-schema", "{", "Must be JSON"),
    ] {
        b.press(&page, "Save rules", &[(name, typed)]).await.refuses(name, typed, words);
    }
    assert_eq!(q.rules().await, before);
}

async fn an_item_is_added_once_however_often_its_form_is_sent(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue_with(unique_always()).await);
    let form = b.get(&path_of(&q, "/add")).await;
    let typed =
        [("reference", "INV-1"), ("input", "1.10"), ("priority", "high"), ("tags", "a, b\r\nc")];
    b.press(&form, "Add item", &typed).await.says(200, "Added the item");
    b.press(&form, "Add item", &typed).await.says(200, "added already");
    let [item] = &q.items().await[..] else { panic!("there should be one item") };
    assert_eq!((&*item.input, item.priority), ("1.10", 100));
    assert_eq!(item.tags, ["a, b", "c"]);

    let form = b.press(&form, "Add item", &[("reference", "INV-2")]).await;
    form.says(400, "has added INV-1 already");
    for (name, typed, words) in [("reference", "INV-1", "already"), ("priority", "5", "10")] {
        b.press(&form, "Add item", &[(name, typed)]).await.refuses(name, typed, words);
    }
    b.press(&form, "Add item", &[]).await.says(200, "Added the item");
}

async fn an_edit_leaves_the_other_fields_as_they_are(w: &World) {
    let (b, q) = (Browser::of(w).await.in_zone("Europe/Paris"), w.queue().await);
    let repeated_hour: prost_types::Timestamp = "2099-10-25T00:30:00.123456Z".parse().unwrap();
    let item = q
        .create(item!(input = "a\r\n\0", due_time = repeated_hour, defer_time = w.after(DAY)))
        .await;
    let form = b.get(&path_of(&q, &format!("/items/{}/edit", item.id))).await;
    assert_eq!(form.value("due_time"), "2099-10-25 02:30:00 +02:00");
    b.press(&form, "Save", &[("expire_time", "x")]).await.refuses("expire_time", "x", "Write it");
    b.press(&form, "Save", &[("name", "Rent"), ("defer_time", "")]).await.says(200, "Saved");
    let after = q.get(&item.id).await;
    assert_eq!(
        after,
        Item { name: "Rent".into(), defer_time: None, version: after.version, ..item }
    );
}

async fn an_edited_input_keeps_its_line_ends_and_is_queried_if_it_breaks(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let item = q.create(item!(input = "{\r\n\"sum\": 1.10}")).await;
    let form = b.get(&path_of(&q, &format!("/items/{}/edit", item.id))).await;
    let form = b.get(&form.link("Edit as text")).await;
    let broken = "{\r\n\"sum\": 1,20}";
    let form = b.press(&form, "Save", &[("input", broken)]).await;
    form.refuses("input", broken, "no longer JSON");
    assert_eq!(q.get(&item.id).await, item);
    b.press(&form, "Save", &[]).await.says(200, "Saved");
    assert_eq!(q.get(&item.id).await.input, broken);
}

async fn an_input_is_edited_by_key_beside_someone_else(w: &World) {
    let rules = rules!(input_schema = schema(r#"{"properties": {"sum": {"maximum": 100}}}"#));
    let (b, q) = (Browser::of(w).await, w.queue_with(rules).await);
    let id = q.create(item!(input = r#"{"to":"A", "sum":1.10}"#)).await.id;
    let form = b.get(&path_of(&q, &format!("/items/{id}/edit"))).await;
    b.press(&form, "Save", &[("input.sum", "101")]).await.refuses("input.sum", "101", "maximum");
    q.edit(&id, "input", edit!(input = r#"{"to":"B", "sum":1.10}"#)).await;
    b.press(&form, "Save", &[("input.to", "C")]).await.refuses("input.to", "C", "meanwhile");
    b.press(&form, "Save", &[("input.sum", "2.50")]).await.says(200, "Saved");
    assert_eq!(q.get(&id).await.input, r#"{"to":"B", "sum":2.50}"#);

    q.edit(&id, "input", edit!(input = r#"{"to":"A","new":"x"}"#)).await;
    let form = b.press(&form, "Save", &[("input.to", "D")]).await;
    b.press(form.says(400, "changed the input's keys"), "Save", &[]).await.says(200, "Saved");
    assert_eq!(q.get(&id).await.input, r#"{"to":"D","new":"x"}"#);
}

async fn a_shorter_retention_is_queried_first(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let (mut page, before) = (b.get(&path_of(&q, "/rules")).await, q.rules().await);
    for (typed, words) in [("6m", "over 6 min ago"), ("183d", "over 183 days ago")] {
        page = b.press(&page, "Save rules", &[("keep-processed", typed)]).await;
        page.refuses("keep-processed", typed, words);
        assert_eq!(q.rules().await, before);
    }
    b.press(&page, "Save rules", &[]).await.says(200, "Saved");
    assert_eq!(q.rules().await.retention.unwrap().processed, Some(secs(183 * DAY)));
    let page = b.get(&path_of(&q, "/rules")).await;
    b.press(&page, "Save rules", &[("keep-processed", "400d")]).await.says(200, "Saved");
}
