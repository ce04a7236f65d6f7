//! What the pages show.

use super::*;

cases! {
    the_first_page_shows_how_to_begin_and_then_each_queue,
    the_first_page_shows_an_open_circuit_and_leads_to_every_queue,
    a_queue_of_any_name_is_reached_by_its_link,
    filters_in_the_url_pick_the_items,
    pages_lead_through_every_item_and_back,
    an_item_shows_its_payloads_exactly_and_its_history,
    times_are_shown_and_typed_in_the_viewers_zone,
}

async fn the_first_page_shows_how_to_begin_and_then_each_queue(w: &World) {
    let b = Browser::of(w).await;
    b.get("/").await.says(200, "There is no queue yet");
    let q = w.queue_with(rules!(name = "Invoices")).await;
    q.add_in(Error).await;
    q.add_in(Processed).await;
    let late = q.create(item!(due_time = w.after(-HOUR))).await;
    q.fill(1200).await;
    q.pause_dequeue(true).await;

    let home = b.get("/").await;
    home.says(200, "Invoices Paused 1 overdue 1,201 0 0 1 1");
    assert_eq!(b.get(&home.link("1 overdue")).await.rows(), [late.id]);
    let page = b.get(&home.link("Invoices")).await;
    page.says(200, "1,203 added 1 processed 1 failed")
        .says(200, "Errors by kind Generic exception 1");
    b.get("/queues/Payments").await.says(404, "There is no queue \"Payments\"");
}

async fn the_first_page_shows_an_open_circuit_and_leads_to_every_queue(w: &World) {
    let b = Browser::of(w).await;
    join_all((0..50).map(|_| w.queue())).await;
    w.queue_with(rules!(name = "Refunds", circuit_breaker = breaker(1))).await.add_in(Error).await;
    let first = b.get("/").await;
    let second = b.get(&first.lacks("Refunds").link("Next")).await;
    let page = b.get(&second.says(200, "Refunds Circuit open").link("Refunds")).await;
    page.says(200, "Workers get one item every 1h");
}

async fn a_queue_of_any_name_is_reached_by_its_link(w: &World) {
    let b = Browser::of(w).await;
    for name in [".", "..", "a/../b", "c\\d", "50% ?x=1#y", "%2F", "Räkningar 請求", "<i>&\"'+"]
    {
        let item = w.queue_with(rules!(name = name)).await.add("Rent").await;
        let link = b.get("/").await.link(name);
        let as_a_browser_reads_it =
            url::Url::parse("http://localhost").unwrap().join(&link).unwrap();
        let page = b.get(as_a_browser_reads_it.path()).await;
        b.get(&page.link("Rent")).await.says(200, &item.id);
    }
}

async fn filters_in_the_url_pick_the_items(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let one = failed(&q, item!(reference = "INV-1", input = r#"{"to":{"land":"SE"}}"#)).await.id;
    let two = q.create(item!(reference = "--INV-2", tags = words("eu big"))).await.id;
    for (query, expected) in [
        ("state=&tag=", vec![&two, &one]),
        ("order=oldest", vec![&one, &two]),
        ("state=error", vec![&one]),
        ("state=queued,on-hold", vec![&two]),
        ("error-kind=generic&review=unreviewed", vec![&one]),
        ("reference-prefix=INV+", vec![&one]),
        ("reference=--INV-2", vec![&two]),
        ("field=to.land%3DSE", vec![&one]),
        ("field=to.land+%3D+SE", vec![&one]),
        ("tag=eu&tag=big", vec![&two]),
        ("tag=eu&tag=small", vec![]),
        ("created-before=2h", vec![]),
    ] {
        let page = b.get(&path_of(&q, &format!("?{query}"))).await;
        assert_eq!(page.says(200, "Download").rows(), expected, "{query}");
    }
    for (name, typed, words) in [("created-since", "soon", "like 2h"), ("field", "SE", "Write it")]
    {
        let page = b.get(&path_of(&q, &format!("?{name}={typed}"))).await;
        page.lacks("INV-1").lacks("All matches").refuses(name, typed, words);
    }
    b.get(&path_of(&q, "?state=lost")).await.says(400, "choose one of queued");
    b.get(&path_of(&q, "?page=x")).await.says(400, "must come from the same list");
}

async fn pages_lead_through_every_item_and_back(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let ids = q.fill(101).await;
    let first = b.get(&path_of(&q, "?order=oldest")).await;
    let second = b.get(&first.link("Next")).await;
    let third = b.get(&second.link("Next")).await;
    assert_eq!([first.rows(), second.rows(), third.lacks("Next").rows()].concat(), ids);
    assert_eq!(b.get(&third.link("Previous")).await.rows(), second.rows());
}

async fn an_item_shows_its_payloads_exactly_and_its_history(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue_with(instant_retries(1)).await);
    let input = r#"{"z":12345678901234567890.10,"a":"K\u00f6ln","m":[1E2,-0]}"#;
    let id = q.create(item!(input = input)).await.id;
    let failure =
        Failure { code: "E503".into(), message: "no answer".into(), ..failure(ItException) };
    q.report(&q.take_with(dequeue!(worker = "robot-1")).await, fail!(failure = failure)).await;
    b.get(&path_of(&q, "")).await.says(200, "Queued E503: no answer");
    q.work(complete!(output = "[0.10]", notes = "posted twice?")).await;

    let page = b.get(&path_of(&q, &format!("/items/{id}"))).await;
    for words in [
        "z 12345678901234567890.10 a Köln m [ 1E2, -0 ]",
        input,
        "Output [ 0.10 ]",
        "Attempt 1 started by robot-1",
        "IT exception, to be retried",
        "E503 no answer",
        "posted twice?",
    ] {
        page.says(200, words);
    }
    b.get(&path_of(&q, &format!("/items/{}", new_id()))).await.says(404, "has no item");
}

async fn times_are_shown_and_typed_in_the_viewers_zone(w: &World) {
    let (b, q) = (Browser::of(w).await.in_zone("Asia/Tokyo"), w.queue().await);
    let form = b.get(&path_of(&q, "/add")).await;
    let page = b.press(&form, "Add item", &[("due_time", "2099-01-01 09:00")]).await;
    page.says(200, "Due 1 Jan 2099 09:00:00").says(200, "Times are in Asia/Tokyo");
    let item = q.items().await.remove(0);
    assert_eq!(item.due_time.unwrap().to_string(), "2099-01-01T00:00:00Z");

    let hour_on = chrono::DateTime::from_timestamp(w.after(HOUR).seconds, 0).unwrap();
    let filtered = path_of(&q, &format!("?created-before={}", hour_on.format("%FT%R")));
    assert!(b.get(&filtered).await.says(200, "No item matches").rows().is_empty());
    let b = b.in_zone("Nowhere");
    assert_eq!(b.get(&filtered).await.says(200, "Times are in UTC").rows(), [item.id]);
}
