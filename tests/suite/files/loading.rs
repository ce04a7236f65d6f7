//! A file becomes one batch, once.

use std::{fs, process::Stdio};

use serde_json::{Value, json};

use super::*;

cases! {
    a_file_becomes_one_sealed_batch_and_a_second_run_adds_nothing,
    again_loads_a_file_anew_each_time @ sqlite,
    a_dry_run_shows_the_first_items_and_loads_nothing @ sqlite,
    faults_anywhere_in_the_file_are_listed_and_nothing_is_loaded @ sqlite,
    a_killed_load_is_finished_from_the_file_as_it_was_checked,
    a_refused_load_goes_on_without_the_items_that_retention_removed @ sqlite,
    taken_references_are_left_out_and_reported @ sqlite,
    a_load_that_goes_on_reports_the_rows_that_the_killed_one_left_out @ sqlite,
    the_order_holds_where_a_call_cannot_follow_the_one_before,
    a_load_keeps_its_order_through_broken_connections,
    references_may_repeat_where_the_queue_allows_it @ sqlite,
    power_automates_layout_sets_name_notes_and_status,
    large_rows_are_spread_over_several_calls @ sqlite,
    the_same_rows_under_another_title_are_other_work @ sqlite,
    a_wrong_flag_is_corrected_by_deleting_the_batch @ sqlite,
}

const TWO_ROWS: &str = "Reference,Amount\nA,1\nB,2\n";
const MANY: usize = 20_000;

fn numbered(count: usize) -> String {
    (0..count).fold("Reference\n".to_owned(), |text, number| text + &format!("R{number}\n"))
}

async fn is_sealed(queue: &TestQueue, batch: &str) -> bool {
    let request = msg!(GetBatchRequest, queue = &queue.name, batch = batch);
    let reply =
        item_service_client::ItemServiceClient::new(queue.api.channel()).get_batch(request).await;
    reply.unwrap().into_inner().batch.unwrap().sealed
}

/// A load of `numbered(MANY)` that has created some items.
async fn under_way(desk: &Desk) -> tokio::process::Child {
    let mut command = desk.importing(numbered(MANY), "");
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the first items", async || desk.queue.counts().await.queued > 0).await;
    child
}

async fn a_file_becomes_one_sealed_batch_and_a_second_run_adds_nothing(w: &World) {
    let desk = Desk::new(w).await;
    let first = desk.import(TWO_ROWS, "").await;
    assert_says(&first, &["Reference -> reference", "Amount    -> input.Amount", "Loaded 2 items"]);
    let items = desk.queue.items().await;
    assert!(is_sealed(&desk.queue, &items[0].batch).await);

    // The same cells, saved another way.
    let second = desk.import("\u{feff}Reference;Amount\r\nA;1\r\nB;2\r\n", "").await;
    assert_says(&second, &["already loaded", &items[1].batch, "--again"]);
    assert_eq!(desk.queue.items().await, items);
}

async fn again_loads_a_file_anew_each_time(w: &World) {
    let desk = Desk::new(w).await;
    let first = desk.load(TWO_ROWS, "").await.remove(0).batch;
    for number in [2, 3] {
        let batch = format!("{first}-{number}");
        assert_eq!(each!(desk.load(TWO_ROWS, "").await, batch), [batch.clone(), batch]);
    }
    let summary: Value = serde_json::from_str(&desk.import(TWO_ROWS, "--json").await).unwrap();
    assert_eq!((&summary["alreadyLoaded"], &summary["created"]), (&json!(true), &json!(0)));
}

async fn a_dry_run_shows_the_first_items_and_loads_nothing(w: &World) {
    let desk = Desk::new(w).await;
    let shown = desk.import(numbered(30), "--dry-run").await;
    assert_says(&shown, &[r#""reference":"R9""#, "30 items checked"]);
    assert!(!shown.contains("R10"), "{shown}");
    let noted = desk.import("Input,Processing notes\nx,call first\n", "--dry-run").await;
    assert_says(&noted, &[r#""notes":"call first""#]);
    assert_eq!(desk.queue.items().await, []);
}

async fn faults_anywhere_in_the_file_are_listed_and_nothing_is_loaded(w: &World) {
    let schema = json!({"properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]});
    let desk = Desk::with_schema(w, schema).await;
    let good = "A,High,1\r\n".repeat(3000);
    let file = format!(
        "Reference,Priority,n\r\n\r\n{good}B,5,1\r\n{},,1\r\nC,soon,x\r\nD,,0\r\nE,,",
        text(257)
    );
    let faults = [
        r#"row 3003, column "Priority": priority must be"#,
        r#"row 3004, column "Reference": reference must be at most 256"#,
        r#"row 3005, column "Priority": "soon""#,
        r#"row 3005, column "n": "x" is not a number"#,
        r#"row 3006, column "n": input breaks the rule "minimum""#,
        r#"row 3007, column "n": input breaks the rule "required""#,
    ];
    desk.assert_refused(file, "", &faults).await;
}

async fn a_killed_load_is_finished_from_the_file_as_it_was_checked(w: &World) {
    let desk = Desk::new(w).await;
    under_way(&desk).await.kill().await.unwrap();
    let part = desk.queue.items().await;
    assert!(part.len() < MANY && !is_sealed(&desk.queue, &part[0].batch).await);

    // A row that is left out does not shift the items' ids.
    let same = format!("Reference\n{}", numbered(MANY));
    let mut second = desk.importing(same, "").stdout(Stdio::null()).spawn().unwrap();
    // Two calls of the killed run may still have been on their way.
    let beyond = part.len() as i64 + 4000;
    eventually("more items", async || desk.queue.counts().await.queued > beyond).await;
    fs::write(desk.folder.path().join("upload"), "Reference\nchanged\n").unwrap();
    assert!(second.wait().await.unwrap().success());

    let references = each!(desk.queue.items().await, reference);
    assert!(references.iter().eq(numbered(MANY).lines().skip(1)));
    assert!(is_sealed(&desk.queue, &part[0].batch).await);
}

async fn a_refused_load_goes_on_without_the_items_that_retention_removed(w: &World) {
    let desk = Desk::with(w, rules!(retention = msg!(Retention, processed = secs(HOUR)))).await;
    let queue = &desk.queue;
    let child = under_way(&desk).await;
    queue.update("enqueue_paused", rules!(enqueue_paused = true)).await;
    let refused = child.wait_with_output().await.unwrap();
    assert!(!refused.status.success());
    assert_says(&String::from_utf8(refused.stderr).unwrap(), &["stopped after", "enqueue_paused"]);

    let loaded = queue.counts().await.queued;
    queue.work(complete!()).await;
    w.advance(2 * HOUR);
    eventually("retention", async || queue.try_find("R0").await.is_err()).await;
    queue.update("enqueue_paused", rules!()).await;
    let rest = desk.import(numbered(MANY), "").await;
    assert_says(&rest, &[&format!("An earlier run had loaded {loaded} items")]);
    assert_eq!(queue.counts().await.queued, MANY as i64 - 1);
}

async fn taken_references_are_left_out_and_reported(w: &World) {
    let desk = Desk::with(w, unique_always()).await;
    desk.import(TWO_ROWS, "").await;
    let file = "Reference,Amount\nA,1\nB,9\nC,3\nC,3\n";
    let repeat = [r#"row 5, column "Reference": "C" is in row 4 too"#, "--skip-duplicates"];
    desk.assert_refused(file, "", &repeat).await;

    let before = desk.queue.items().await;
    let trial = desk.import(file, "--skip-duplicates --dry-run").await;
    assert_says(&trial, &["reference: rows 2, 3.", "differs from that item's in: row 3."]);
    assert_eq!(desk.queue.items().await, before);

    let report = desk.import(file, "--skip-duplicates").await;
    assert_says(&report, &["reference: rows 2, 3, 5.", "differs from that item's in: row 3."]);
    assert_says(&desk.import("Reference\nA\nD\n", "").await, &["row 2.", "Loaded 1 item "]);
    assert_eq!(each!(desk.queue.items().await, reference), ["A", "B", "C", "D"]);
}

async fn a_load_that_goes_on_reports_the_rows_that_the_killed_one_left_out(w: &World) {
    let desk = Desk::with(w, unique_always()).await;
    desk.queue.create(item!(reference = "R5", on_hold = true)).await;
    desk.queue.create(item!(reference = "R19000", on_hold = true)).await;
    under_way(&desk).await.kill().await.unwrap();
    for flags in ["--dry-run", ""] {
        let report = desk.import(numbered(MANY), flags).await;
        assert_says(&report, &["reference: rows 7, 19002.", "An earlier run had loaded"]);
    }
    assert_eq!(desk.queue.counts().await.queued, MANY as i64 - 2);
}

/// The third call asks for the second's last item, which is left out. So it is refused, like a
/// call that overtakes, while the fourth is already under way.
async fn the_order_holds_where_a_call_cannot_follow_the_one_before(w: &World) {
    let desk = Desk::with(w, unique_always()).await;
    desk.queue.create(item!(reference = "R3999")).await;
    let file = numbered(10_001);
    assert_says(&desk.import(&file, "").await, &["reference: row 4001.", "Loaded 10000 items"]);
    let references = each!(desk.queue.items().await[1..], reference);
    assert!(references.iter().eq(file.lines().skip(1).filter(|it| *it != "R3999")));
}

async fn a_load_keeps_its_order_through_broken_connections(w: &World) {
    let desk = Desk::new(w).await;
    let link = Link::to(desk.queue.api.address());
    let inputs =
        Vec::from_iter((0..12_000).map(|row| format!("call {} row {row}", row / 2000 + 1)));
    let flags = format!("--server http://{}", link.address);
    let mut command = desk.importing(format!("Input\n{}", inputs.join("\n")), &flags);
    let first = link.trap("call 3", Mishap::CutBefore);
    let mishaps = async {
        first.await;
        link.trap("call 6", Mishap::CutAfter).await;
    };
    let (report, ()) = tokio::join!(printed(&mut command), mishaps);
    assert_says(&report, &["Loaded 12000 items"]);
    assert!(each!(desk.queue.items().await, input) == inputs);
}

async fn references_may_repeat_where_the_queue_allows_it(w: &World) {
    let desk = Desk::new(w).await;
    assert_eq!(desk.load("Reference\nA\nA\n", "").await.len(), 2);
    let added = desk.load("Reference\nA\nB\n", "--skip-duplicates").await;
    assert_eq!(each!(added, reference), ["B"]);
}

async fn power_automates_layout_sets_name_notes_and_status(w: &World) {
    let desk = Desk::new(w).await;
    let waiter = desk.queue.waiter().await;
    let file = "\
Name,Input,Expires in,Processing notes,Priority,Unique reference,Status,Delay until
first,\"{\"\"n\"\": 1}\",2099-03-24 17:00,check the address,100,A,0,
second,plain text,,wait for approval,300,B,1,
third,3,,,,C,1,2099-03-24
";
    let items = desk.load(file, "").await;
    assert_eq!(waiter.lease().await.item.unwrap().notes, "check the address");
    assert_eq!(each!(items, name), ["first", "second", "third"]);
    assert_eq!(each!(items, input), [r#"{"n": 1}"#, "plain text", "3"]);
    assert_eq!(each!(items, priority), [100, 300, 200]);
    assert_eq!(each!(items[1..], notes), ["wait for approval", ""]);
    assert_eq!(each!(items[1..], state()), [OnHold, OnHold]);
    assert_eq!(utc(items[0].expire_time), "2099-03-24T17:00:00Z");
    assert_eq!(utc(items[2].defer_time), "2099-03-24T00:00:00Z");

    // Nothing but its creation, which is all that a producer may do.
    assert_eq!(desk.queue.history(&items[1].id).await.len(), 1);

    let wordy = format!("Input,Notes\nx,{}\n", text((64 << 10) + 1));
    desk.assert_refused(wordy, "", &["notes may be 64 KiB"]).await;
    desk.assert_refused("Input,Status\nx,2\n", "", &[r#"row 2, column "Status""#]).await;
    desk.assert_refused("Input,Owner\nx,y\n", "", &["--map 'Owner=ignore'"]).await;
    assert_eq!(desk.inputs("Name,Status\nx,1\n", "").await, [r#"{"Name":"x","Status":"1"}"#]);
}

async fn large_rows_are_spread_over_several_calls(w: &World) {
    let desk = Desk::new(w).await;
    let file = format!("Input\n{}", format!("{}\n", text(MIB)).repeat(17));
    assert_says(&desk.import(file, "").await, &["Loaded 17 items"]);
}

async fn the_same_rows_under_another_title_are_other_work(w: &World) {
    let desk = Desk::new(w).await;
    for month in ["March", "April"] {
        let report = desk.import(format!("Rent for {month}\n{TWO_ROWS}"), "").await;
        assert_says(&report, &["Loaded 2 items"]);
    }
    let resaved = format!("sep=,\nRent for April,\n\n{TWO_ROWS}Total,3\n");
    assert_says(&desk.import(resaved, "--total-rows skip").await, &["already loaded"]);
}

async fn a_wrong_flag_is_corrected_by_deleting_the_batch(w: &World) {
    let desk = Desk::new(w).await;
    let file = "Postpone\n03/04/2031\n";
    let wrong = desk.load(file, "--date-order mdy").await.remove(0);
    let advice = format!("item delete QUEUE --batch {}", wrong.batch);
    let day = format!("on {}", &utc(wrong.create_time)[..10]);
    assert_says(&desk.import(file, "--date-order dmy").await, &["already loaded", &day, &advice]);

    let server = format!("http://{}", desk.queue.api.address());
    let delete = ["item", "delete", &desk.queue.name, "--batch", &wrong.batch, "--yes"];
    printed(binary().args(delete).env("WORKQUEUE_SERVER", server)).await;
    desk.import(file, "--date-order dmy").await;
    assert_eq!(utc(desk.queue.items().await[0].defer_time), "2031-04-03T00:00:00Z");
}
