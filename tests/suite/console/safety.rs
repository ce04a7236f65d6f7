//! Users' text, other sites, and keys.

use super::*;

cases! {
    users_text_stays_text_on_every_page_under_a_strict_policy,
    a_form_from_another_site_changes_nothing,
    a_sign_in_holds_on_every_replica_until_its_key_is_revoked,
    the_key_is_kept_from_scripts_the_gateway_and_other_sites,
    a_key_is_shown_and_may_do_only_what_its_role_allows,
}

async fn sign_in(w: &World, key: &str) -> Browser {
    let b = Browser::of(w).await;
    b.post("/sign-in", &[("key", key)]).await.says(200, "Sign out");
    b
}

async fn users_text_stays_text_on_every_page_under_a_strict_policy(w: &World) {
    const TEXT: &str = "\"'></textarea></title><blink>";
    let b = Browser::of(w).await;
    let q = w.queue_with(rules!(name = TEXT.replace('/', ""), description = TEXT)).await;
    let input = serde_json::json!({TEXT: TEXT, "list": [TEXT]}).to_string();
    let item = item!(name = TEXT, reference = TEXT, input = &*input, tags = [TEXT.to_owned()]);
    let ids = q.try_batch(batch!(items = [item.clone(), item], batch = TEXT)).await.unwrap();
    let failure = Failure { code: TEXT.into(), message: TEXT.into(), ..failure(BusinessException) };
    q.report(&q.take_with(dequeue!(worker = TEXT)).await, fail!(failure = failure, notes = TEXT))
        .await;
    q.work(complete!(output = TEXT)).await;

    let (text, id) = (encoded(TEXT), &ids[0].id);
    let mut pages = vec![b.get("/").await, b.get(&format!("/queues/{text}")).await];
    for rest in [
        String::new(),
        format!("?tag={text}&tag={text}&sla={text}"),
        format!("/items/{id}"),
        format!("/items/{id}/edit"),
        format!("/items/{}", ids[1].id),
        "/add".into(),
        "/rules".into(),
        "/delete".into(),
    ] {
        pages.push(b.get(&path_of(&q, &rest)).await);
    }
    let fields = [("deed", "review"), ("id", id), ("title", TEXT), ("back", TEXT)];
    pages.push(b.post(&path_of(&q, "/act"), &fields).await);
    pages.push(b.press(&pages[4], "Save and retry", &[]).await);
    pages.push(b.upload(&q, b"Reference,<blink>\nA,<blink>\n", &[("header-row", "1")]).await);
    pages.push(b.upload(&q, b"Reference,Priority\nA,<blink>\n", &[]).await);
    for page in pages {
        assert!(page.html.contains("&lt;blink&gt;"), "{}", page.html);
        for markup in ["<blink", " style=", "<style", "<script>"] {
            assert!(!page.html.contains(markup), "{}", page.html);
        }
        let policy = page.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        assert!(policy.contains("frame-ancestors 'none'"));
        assert_eq!(page.headers["cache-control"], "no-store");
    }
}

async fn a_form_from_another_site_changes_nothing(w: &World) {
    let (b, q) = (Browser::of(w).await, w.queue().await);
    let pause = || b.form_call(&path_of(&q, "/pause"), &[("dequeue", "true")]);
    let unnamed = b.call(&path_of(&q, "/pause"), "dequeue=true");
    for call in [
        pause().header("origin", "https://page.example"),
        pause().header("origin", "null"),
        pause().header("sec-fetch-site", "same-site"),
        unnamed.header("content-type", "application/x-www-form-urlencoded"),
        b.form_call("/sign-in", &[]).header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(call.send().await.status, 403);
    }
    assert_eq!(b.get(&path_of(&q, "/pause?dequeue=true")).await.status, 405);
    assert!(!q.rules().await.dequeue_paused);
    assert_eq!(pause().header("sec-fetch-site", "same-origin").send().await.status, 303);
    assert!(q.rules().await.dequeue_paused);
}

async fn a_sign_in_holds_on_every_replica_until_its_key_is_revoked(w: &World) {
    let q = w.queue().await;
    q.add("Rent").await;
    let replica = w.replica(&q).await.api.address();
    let key = w.create_key("desk", "reader", &[]).await;
    let (b, path) = (Browser::of(w).await, path_of(&q, "?state=queued"));
    eventually("a key to be needed", async || b.get(&path).await.status == 401).await;

    let form = b.get(&path).await;
    let refused = b.press(form.lacks("Rent"), "Sign in", &[("key", &key[..key.len() - 1])]).await;
    assert!(!refused.says(401, "The API key is not").html.contains(&key[..key.len() - 1]));
    b.press(&refused, "Sign in", &[("key", &format!(" {key} "))]).await.says(200, "Rent");
    let b = Browser { address: replica, ..b };
    eventually("the replica to know", async || b.get(&path).await.text().contains("desk")).await;

    let leaving = sign_in(w, &key).await;
    leaving.post("/sign-out", &[]).await;
    leaving.get(&path).await.says(401, "Sign in");

    w.revoke_key("desk").await;
    eventually("the sign-in to end", async || b.get(&path).await.status == 401).await;
    b.get(&path).await.says(401, "revoked").lacks("Rent");
}

async fn the_key_is_kept_from_scripts_the_gateway_and_other_sites(w: &World) {
    w.api().await;
    let key = w.create_key("desk", "admin", &[]).await;
    let b = sign_in(w, &key).await;
    assert!(!b.get("/").await.html.contains(&key));
    b.call("/workqueue.v1.QueueService/ListQueues", "{}").send().await.json(401).await;

    let call = |next| b.form_call("/sign-in", &[("key", &key), ("next", next)]);
    for (call, is_secure) in
        [(call("/"), false), (call("/").header("x-forwarded-proto", "https"), true)]
    {
        let cookie = call.send().await.headers["set-cookie"].to_str().unwrap().to_owned();
        assert!(cookie.contains("HttpOnly; SameSite=Lax"), "{cookie}");
        assert_eq!(cookie.contains("; Secure"), is_secure);
    }
    for next in
        ["//page.example", "https://page.example", "/\\page.example", "/\t/page.example", ""]
    {
        assert_eq!(call(next).send().await.headers["location"], "/");
    }
}

async fn a_key_is_shown_and_may_do_only_what_its_role_allows(w: &World) {
    let q = w.queue_with(rules!(name = "Invoices")).await;
    w.queue_with(rules!(name = "Salaries")).await;
    let id = q.add_in(Error).await.id;
    let item = format!("/queues/Invoices/items/{id}");
    let admin = sign_in(w, &w.create_key("setup", "admin", &[]).await).await;
    let (list, details) = (admin.get("/queues/Invoices").await, admin.get(&item).await);
    let (rules, add) =
        (admin.get("/queues/Invoices/rules").await, admin.get("/queues/Invoices/add").await);

    let reader = sign_in(w, &w.create_key("audit", "reader", &["Invoices"]).await).await;
    reader.get("/").await.says(200, "Invoices").lacks("Salaries").lacks("New queue");
    reader.get("/queues/Salaries").await.says(403, "other queues");
    let seen = reader.get("/queues/Invoices").await;
    seen.says(200, "Download").lacks("Retry").lacks("Upload").lacks("Pause");
    reader.get(&item).await.says(200, "Generic exception").lacks("Save and retry").lacks("Delete");
    reader.get("/queues/Invoices/rules").await.says(200, "Max retries").lacks("Save rules");
    for refused in [
        reader.press(&list, "Retry", &[("deed", "retry"), ("id", &id), ("seen", "1")]).await,
        reader.press(&list, "Pause queue", &[("dequeue", "true")]).await,
        reader.press(&details, "Save and retry", &[("input", "changed")]).await,
        reader.press(&rules, "Save rules", &[("sla", "1h")]).await,
        reader.press(&add, "Add item", &[]).await,
        reader.upload(&q, b"Reference\nA\n", &[("load", "true")]).await,
        reader.post("/new-queue", &[("name", "Mine")]).await,
        reader.post("/queues/Invoices/delete", &[("name", "Invoices")]).await,
    ] {
        refused.says(403, "has the role reader");
    }

    let operator = sign_in(w, &w.create_key("desk", "operator", &[]).await).await;
    operator.get("/queues/Invoices").await.says(200, "All 1 Queued 0").lacks("Delete");
    operator
        .press(&list, "Delete", &[("deed", "delete"), ("id", &id)])
        .await
        .says(403, "role admin");
    operator.press(&details, "Save and retry", &[]).await.says(200, "Retried by desk");
}
