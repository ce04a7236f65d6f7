//! Uploads and downloads.

use axum::body::{Body, Bytes};
use futures_util::{StreamExt, stream};

use super::*;

cases! {
    a_file_is_previewed_and_then_loaded_once,
    an_ambiguous_file_is_settled_by_a_field,
    a_file_with_a_bad_row_loads_nothing,
    a_file_over_the_limit_is_refused @ sqlite,
    a_download_has_the_matches,
    a_third_download_is_refused_while_two_are_stalled @ sqlite,
    a_third_upload_is_refused_while_two_are_stalled @ postgres,
    an_upload_cut_short_by_overload_loads_nothing @ sqlite,
}

const LOAD: (&str, &str) = ("load", "true");

async fn a_file_is_previewed_and_then_loaded_once(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue_with(unique_always()).await);
    q.create(item!(reference = "INV-3")).await;
    let (file, map) =
        (b"Invoice;Amount\nINV-1;120.50\nINV-2;75\nINV-3;1\n", ("map", "Invoice=reference"));
    let preview = b.upload(&q, file, &[map, ("map", "")]).await;
    preview
        .says(200, "INV-1 120.50")
        .says(200, "has the reference: row 4")
        .says(200, "Load 2 items");
    assert_eq!(q.items().await.len(), 1);

    assert_eq!(b.upload(&q, file, &[map, LOAD]).await.says(200, "Loaded 2 items.").rows().len(), 2);
    assert_eq!(q.try_find("INV-1").await.unwrap().input, r#"{"Amount":"120.50"}"#);
    b.upload(&q, file, &[map, LOAD]).await.says(200, "will not be loaded twice");
    assert_eq!(q.items().await.len(), 3);
}

async fn an_ambiguous_file_is_settled_by_a_field(w: &World) {
    let (b, q) = (Browser::of(w).await.in_zone("Asia/Tokyo"), w.queue().await);
    let file = b"Reference,Due date\nINV-1,03/04/2099 09:00\n";
    let page = b.upload(&q, file, &[LOAD]).await;
    page.says(400, "set Date order to dmy").lacks("--");
    assert_eq!(page.link("Date order"), "#field-date-order");
    b.upload(&q, file, &[("time-zone", "Mars")]).await.refuses(
        "time-zone",
        "Mars",
        "Write it like",
    );

    b.upload(&q, file, &[("date-order", "dmy"), LOAD]).await.says(200, "Loaded 1 item.");
    assert_eq!(q.items().await[0].due_time.unwrap().to_string(), "2099-04-03T00:00:00Z");
}

async fn a_file_with_a_bad_row_loads_nothing(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let page = b.upload(&q, b"Reference,Priority\nA,High\nB,Soon\n", &[LOAD]).await;
    page.says(400, "row 3, column \"Priority\"");
    let page = b.upload(&q, b"Reference,Amount\nA,1\nB,2\nTotal,3\n", &[LOAD]).await;
    page.says(400, "set Total rows to skip or keep");
    assert_eq!(q.items().await, []);
}

async fn a_file_over_the_limit_is_refused(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    b.upload(&q, &vec![b'a'; 32 * MIB + 1], &[]).await.says(413, "A file may be 32 MiB");
}

async fn a_download_has_the_matches(w: &World) {
    let b = Browser::of(w).await;
    let q = w.queue_with(rules!(name = "Räk\"ningar")).await;
    failed(&q, item!(reference = "=1+1", input = "1.10")).await;
    q.create(item!(reference = "other")).await;
    let list = b.get(&path_of(&q, "?state=error")).await;
    let file = b.press(&list, "CSV", &[("format", "csv")]).await;
    let disposition = "attachment; filename*=UTF-8''R%C3%A4k%22ningar%20items.csv";
    assert_eq!(file.headers["content-disposition"], disposition);
    assert_eq!(file.says(200, "'=1+1").says(200, "1.10").html.lines().count(), 2);
    b.press(&list, "CSV", &[("format", "exe")]).await.says(400, "must end in");
}

async fn a_third_download_is_refused_while_two_are_stalled(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    // More than the sockets will buffer.
    for _ in 0..3 {
        q.create_all(vec![item!(input = text(MIB)); 8]).await;
    }
    let path = path_of(&q, "/download");
    let unread = join_all((0..2).map(|_| b.form_call(&path, &[("format", "csv")]).send())).await;
    let small = [("format", "csv"), ("state", "error")];
    b.post(&path, &small).await.says(429, "busy with 2 other downloads");
    drop(unread);
    assert_eq!(b.post(&path, &small).await.status, 200);
}

async fn a_third_upload_is_refused_while_two_are_stalled(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    w.database().stall_writes().await;
    let files = ["A", "B", "C"].map(|reference| format!("Reference,Amount\n{reference},1\n"));
    let uploads = files.iter().map(|file| b.upload(&q, file.as_bytes(), &[LOAD]));
    let mut uploads = stream::FuturesUnordered::from_iter(uploads);
    uploads.next().await.unwrap().says(429, "busy with 2 other uploads");
    w.database().resume_writes().await;
    while let Some(page) = uploads.next().await {
        page.says(200, "Loaded 1 item.");
    }
    assert_eq!(q.items().await.len(), 2);
}

async fn an_upload_cut_short_by_overload_loads_nothing(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let endless = |_| {
        let start = Ok::<_, std::convert::Infallible>(Bytes::from(" ".repeat(11 * MIB)));
        let body = Body::from_stream(stream::iter([start]).chain(stream::pending()));
        HttpCall::new(b.address, "/workqueue.v1.ItemService/CreateItems", body).send()
    };
    let file = format!("Reference,Text\n{}", format!("A,{}\n", text(1000)).repeat(4000));
    let meanwhile = async {
        eventually("the others", async || w.traffic().request_bytes == 33 * MIB).await;
        b.upload(&q, file.as_bytes(), &[LOAD]).await.says(429, "Try again shortly");
    };
    tokio::select! {
        _ = join_all((0..3).map(endless)) => panic!("an endless upload was answered"),
        () = meanwhile => {}
    }
    assert_eq!(q.items().await, []);
}
