//! What history says of a key, and what nothing may say.

use workqueue::proto::notification::Target;

use super::{two_queues, unknown_key};
use crate::support::*;

cases! {
    history_names_the_key_that_acted,
    only_an_admin_sees_a_webhooks_whole_url @ sqlite,
    no_key_reaches_the_log_or_the_database @ sqlite,
}

async fn history_names_the_key_that_acted(w: &World) {
    let (q, next) = two_queues(w).await;
    let producer = w.as_role(&q, "producer", &[]).await;
    let worker = w.as_role(&q, "worker", &[]).await;
    let operator = w.as_role(&q, "operator", &[]).await;

    let id = producer.add("first").await.id;
    operator.act_on(Action::Hold, &id).await;
    let edit = edit!(queue = "Own", id = &id, name = "edited");
    let edit = msg!(UpdateItemRequest, item = edit, update_mask = field_mask("name"));
    operator.api.update_item(edit).await.unwrap();
    operator.act_on(Action::Resume, &id).await;
    worker.work(release!()).await;
    let lease = worker.take_with(dequeue!(worker = "root")).await;
    let follow_up = msg!(FollowUp, queue = "Other", item = item!());
    operator.report(&lease, complete!(follow_ups = [follow_up])).await;
    q.act_on(Action::Delete, &id).await;
    operator.pause_dequeue(true).await;
    producer.fill(1).await;

    let events = [q.events().await, next.events().await].concat();
    let told = Vec::from_iter(events.iter().map(|it| (it.r#type(), &*it.actor, &*it.key_name)));
    let by = |event, key| (event, key, key);
    let expected = [
        by(ItemCreated, "producer"),
        by(ItemHeld, "operator"),
        by(ItemUpdated, "operator"),
        by(ItemResumed, "operator"),
        by(ItemReady, ""),
        by(ItemDequeued, "worker"),
        by(ItemReleased, "worker"),
        by(ItemReady, ""),
        // A worker chooses its own name, but not its key's.
        (ItemDequeued, "root", "worker"),
        (ItemProcessed, "root", "operator"),
        by(ItemRemoved, "root"),
        by(DequeuePaused, "operator"),
        by(ItemCreated, "producer"),
        by(ItemCreated, "operator"),
    ];
    assert_eq!(told, expected);
}

async fn only_an_admin_sees_a_webhooks_whole_url(w: &World) {
    let receiver = Receiver::start();
    let origin = url::Url::parse(&receiver.url()).unwrap().origin().ascii_serialization();
    let url = format!("{}/hush?hush#hush", origin.replace("//", "//hush:hush@"));
    let q = w.notifying([webhook("hook", &url)]).await;
    let (admin, operator) =
        (w.as_role(&q, "admin", &[]).await, w.as_role(&q, "operator", &[]).await);

    let listed = operator.api.list_queues(ListQueuesRequest::default()).await.unwrap().queues;
    let paused = operator.update("enqueue_paused", rules!(enqueue_paused = true)).await;
    for queue in [&operator.rules().await, &listed[0], &paused] {
        let hidden = Target::WebhookUrl(format!("(hidden, at {origin})"));
        assert_eq!(queue.notifications[0].target, Some(hidden));
    }
    // Saved by mistake, what stands in for the URL must not replace it.
    admin.try_notify(paused.notifications).await.refused("INVALID_FIELD");
    assert_eq!(admin.rules().await.notifications[0].target, Some(Target::WebhookUrl(url)));
}

async fn no_key_reaches_the_log_or_the_database(w: &World) {
    let keys = [w.create_key("good", "admin", &[]).await, unknown_key()];
    let location = w.database().location();
    let server = Process::start(serve(&location).env("RUST_LOG", "trace")).await;
    for (key, status) in keys.iter().zip([200, 401]) {
        let reply = server.api.with_key(key).list_queues(ListQueuesRequest::default()).await;
        assert_eq!(reply.is_ok(), status == 200);
        let call =
            HttpCall::new(server.api.address(), "/workqueue.v1.QueueService/ListQueues", "{}");
        call.header("authorization", &format!("Bearer {key}")).send().await.json(status).await;
    }
    let (_, log) = server.terminate().await;
    let stored = String::from_utf8_lossy(&std::fs::read(location).unwrap()).into_owned();
    assert!(stored.contains("good") && log.contains("every call needs an API key"));
    for key in keys {
        assert!(!log.contains(&key[3..]) && !stored.contains(&key[3..]));
    }
}
