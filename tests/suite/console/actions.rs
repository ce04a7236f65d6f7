//! Acting on items, after seeing the count.

use super::*;

cases! {
    each_action_changes_the_ticked_items_only_once_confirmed,
    all_matches_leaves_alone_what_arrives_after_the_count,
    all_matches_leaves_alone_what_finishes_after_the_count,
    a_count_that_has_grown_is_shown_again,
    the_question_names_the_ticked_and_the_skipped @ sqlite,
    a_selection_that_cannot_be_read_changes_nothing,
    a_correction_changes_only_the_edited_bytes_and_retries,
    a_refused_correction_keeps_what_was_typed,
    a_correction_that_cannot_be_retried_says_that_it_was_saved,
    an_item_that_has_changed_is_not_retried_unseen,
}

async fn each_action_changes_the_ticked_items_only_once_confirmed(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let (id, other) = (q.add("ticked").await.id, q.add("other").await);
    for (deed, done, event) in [
        ("Hold", "Held", Some(ItemHeld)),
        ("Resume", "Resumed", Some(ItemResumed)),
        ("Cancel", "Cancelled", Some(ItemFailed)),
        ("Review", "Reviewed", Some(ItemReviewed)),
        ("Retry", "Retried", Some(ItemReopened)),
        ("Complete", "Completed", Some(ItemProcessed)),
        ("Delete", "Deleted", None),
    ] {
        let (list, before) = (b.get(&path_of(&q, "")).await, q.get(&id).await);
        let question = b.press(&list, deed, &[("deed", &deed.to_lowercase()), ("id", &id)]).await;
        assert_eq!(q.get(&id).await, before);
        let page = b.press(&question, &format!("{deed} 1 item"), &[("notes", deed)]).await;
        page.says(200, &format!("{done} 1 item."));
        if let Some(event) = event {
            assert!(q.history(&id).await.iter().any(|it| it.r#type() == event && it.notes == deed));
        }
    }
    assert_eq!(q.items().await, [other]);
    b.get(&path_of(&q, "")).await.lacks("Deleted");
}

async fn all_matches_leaves_alone_what_arrives_after_the_count(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let tagged = || item!(tags = words("eu"));
    q.start(tagged()).await;
    q.create_all((0..60).map(|_| tagged()).chain([item!()])).await;
    q.create(tagged()).await;
    let list = b.get(&path_of(&q, "?tag=eu")).await;
    let question = b.press(&list, "Cancel", &[("deed", "cancel"), ("scope", "matches")]).await;
    question.says(200, "Also take items that workers are processing");
    question.says(200, "Tag: eu").says(200, "1 item will be skipped: The item is being processed");
    w.advance(1);
    q.create(tagged()).await;
    b.press(&question, "Cancel 61 items", &[]).await.says(200, "Cancelled 61 items. Skipped 1.");
    let counts = q.counts().await;
    assert_eq!((counts.error, counts.queued, counts.processing), (61, 2, 1));
}

async fn a_count_that_has_grown_is_shown_again(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    q.add_in(Error).await;
    q.add_in(Processed).await;
    let question = b.post(&path_of(&q, "/act"), &[("deed", "retry"), ("scope", "matches")]).await;
    let again = b.press(&question, "Retry 1 item", &[("processed", "true")]).await;
    again.says(400, "There are more items now");
    assert_eq!(q.counts().await.queued, 0);
    b.press(&again, "Retry 2 items", &[]).await.says(200, "Retried 2 items.");

    let none = b.post(&path_of(&q, "/act"), &[("deed", "resume"), ("scope", "matches")]).await;
    q.act(Action::Hold, everything()).await;
    let id = q.add("later").await.id;
    let question = b.press(&none, "Count again", &[]).await;
    q.act_on(Action::Hold, &id).await;
    b.press(&question, "Resume 2 items", &[]).await.says(400, "Resume 3 items?");
    assert_eq!(q.counts().await.on_hold, 3);
}

async fn all_matches_leaves_alone_what_finishes_after_the_count(w: &World) {
    let b = Browser::of(w).await;
    for (deed, state) in [("Retry", ""), ("Review", ""), ("Delete", "error")] {
        let q = w.queue().await;
        failed(&q, item!()).await;
        let running = q.start(item!()).await;
        let fields = [("deed", &*deed.to_lowercase()), ("scope", "matches"), ("state", state)];
        let question = b.post(&path_of(&q, "/act"), &fields).await;
        let unseen = q.report(&running, fail!(no_retry = true)).await;
        b.press(&question, &format!("{deed} 1 item"), &[]).await.says(200, "ed 1 item.");
        assert_eq!(q.get(&unseen.id).await, unseen);
    }
}

async fn the_question_names_the_ticked_and_the_skipped(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let error = failed(&q, item!(reference = "INV-1")).await.id;
    let open = q.create(item!(reference = "INV-2")).await.id;
    q.create(item!(reference = "INV-3")).await;
    let titles = fields_of(&b.get(&path_of(&q, "")).await.html);
    let titles = titles.iter().map(|(name, value)| (&**name, &**value));
    let ticks = [("deed", "cancel"), ("id", &error), ("id", &open)];
    let question = b.post(&path_of(&q, "/act"), &Vec::from_iter(titles.chain(ticks))).await;
    question.says(200, "ticked: INV-1 , INV-2").says(200, "INV-1 : The item is in error");
    question.lacks("INV-3").lacks("Also take");
}

async fn a_selection_that_cannot_be_read_changes_nothing(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let item = q.add("kept").await;
    for more in [&[("scope", "ticked")][..], &[], &[("scope", "matches"), ("state", "lost")]] {
        let fields = [&[("deed", "delete"), ("seen", "1")], more].concat();
        b.post(&path_of(&q, "/act"), &fields).await.says(400, "That did not work");
    }
    assert_eq!(q.items().await, [item]);
}

async fn a_correction_changes_only_the_edited_bytes_and_retries(w: &World) {
    let b = Browser::of(w).await;
    let object = concat!(
        "{ \"z\": 1.10,\r\n",
        r#""to":"K\u00f6ln", "sum":9 ,"rows":[1, 2.0],"iban":"x","p":"a\nb"}"#
    );
    for (input, changes, expected) in [
        (
            object,
            &[("input.sum", "12345678901234567890.50"), ("input.iban", "SE\"45")][..],
            &*object.replace(":9", ":12345678901234567890.50").replace("\"x\"", r#""SE\"45""#),
        ),
        (
            object,
            &[("input.rows", "[\r\n  1,\r\n  \"a b\"\r\n]"), ("input.p", "12")],
            &object.replace("[1, 2.0]", r#"[1,"a b"]"#).replace(r"a\nb", "12"),
        ),
        (r#"{"to":"a\r\nb"}"#, &[("input.to", "a\r\nb\r\nc")], r#"{"to":"a\r\nb\r\nc"}"#),
        ("a\r\nb\nc\rd", &[("input", "a\r\nB\r\nc\r\nd")], "a\r\nB\nc\rd"),
        (object, &[], object),
        ("\nplain\r\ntext", &[], "\nplain\r\ntext"),
        ("[1]", &[("input", "[\r\n2.50]")], "[\n2.50]"),
    ] {
        let q = w.queue().await;
        let id = failed(&q, item!(input = input)).await.id;
        let page = b.get(&path_of(&q, &format!("/items/{id}"))).await;
        b.press(&page, "Save and retry", changes).await.says(200, "is queued again");
        let item = q.get(&id).await;
        assert_eq!((item.state(), &*item.input), (Queued, expected));
    }
}

async fn a_refused_correction_keeps_what_was_typed(w: &World) {
    let rules = rules!(input_schema = schema(r#"{"properties": {"sum": {"maximum": 100}}}"#));
    let (b, q) = (Browser::of(w).await, w.queue_with(rules).await);
    let item = failed(&q, item!(input = r#"{"to":"Contoso","sum":9}"#)).await;
    let mut page = b.get(&path_of(&q, &format!("/items/{}", item.id))).await;
    for (typed, words) in [("1,5", "Write a number"), ("1,\"x\":2", "Write"), ("101", "maximum")] {
        page = b.press(&page, "Save and retry", &[("input.sum", typed)]).await;
        page.refuses("input.sum", typed, words);
        assert_eq!(q.get(&item.id).await, item);
    }
    b.press(&page, "Save and retry", &[("input.sum", "99")]).await.says(200, "is queued again");
}

async fn a_correction_that_cannot_be_retried_says_that_it_was_saved(w: &World) {
    let rules = rules!(unique_references = UniqueReferences::WhileOpen);
    let (b, q) = (Browser::of(w).await, w.queue_with(rules).await);
    let id = failed(&q, item!(reference = "INV-1", input = "1")).await.id;
    let twin = q.create(item!(reference = "INV-1")).await.id;
    let page = b.get(&path_of(&q, &format!("/items/{id}"))).await;
    let page = b.press(&page, "Save and retry", &[("input", "2")]).await;
    page.says(400, "The correction was saved, but the item was not retried");
    q.act_on(Action::Cancel, &twin).await;
    let page = b.press(&page, "Save and retry", &[]).await;
    assert_eq!(q.take().await.item.unwrap().input, "2");
    assert_eq!(b.get(&page.link("Go to the 1 item in error")).await.rows(), [twin]);
}

async fn an_item_that_has_changed_is_not_retried_unseen(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let id = failed(&q, item!(input = r#"{"a":1,"b":1}"#)).await.id;
    let page = b.get(&path_of(&q, &format!("/items/{id}"))).await;
    let edited = q.edit(&id, "input", edit!(input = r#"{"a":1,"b":3}"#)).await;
    let page = b.press(&page, "Save and retry", &[("input.a", "2")]).await;
    page.says(400, "has changed since you opened it");
    assert_eq!(q.get(&id).await, edited);
    b.press(&page, "Save and retry", &[]).await.says(200, "is queued again");
    assert_eq!(q.get(&id).await.input, r#"{"a":2,"b":3}"#);
}
