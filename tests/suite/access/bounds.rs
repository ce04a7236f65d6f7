//! A key's queues, where a request does not simply name one.

use super::two_queues;
use crate::support::*;

cases! {
    a_list_has_only_the_keys_queues_and_full_pages,
    a_follow_up_beyond_the_keys_queues_refuses_its_outcome,
    a_settle_refuses_only_the_leases_of_other_queues,
    a_key_follows_the_name_of_a_queue_that_comes_and_goes,
    a_lease_outlasts_the_key_that_took_it,
}

async fn a_list_has_only_the_keys_queues_and_full_pages(w: &World) {
    for name in ["a", "B", "c", "d", "Straße", "z"] {
        w.queue_with(rules!(name = name)).await;
    }
    let key = w.create_key("some", "reader", &["STRASSE", "b", "d", "missing"]).await;
    let api = w.api().await.with_key(&key);
    let first = api.list_queues(msg!(ListQueuesRequest, page_size = 2)).await.unwrap();
    assert_eq!(each!(first.queues, name), ["B", "d"]);
    let rest = msg!(ListQueuesRequest, page_size = 1, page_token = first.next_page_token);
    let rest = api.list_queues(rest).await.unwrap();
    assert_eq!((each!(rest.queues, name), &*rest.next_page_token), (vec!["Straße".into()], ""));
}

async fn a_follow_up_beyond_the_keys_queues_refuses_its_outcome(w: &World) {
    let (own, other) = two_queues(w).await;
    let next = TestQueue::create_on(own.api.clone(), rules!(name = "Next")).await;
    let worker = w.as_role(&own, "worker", &["Own", "Next"]).await;
    own.add("first").await;
    let lease = worker.take().await;
    let handing_on = |queue: &str| {
        let follow_up = |queue: &str| msg!(FollowUp, queue = queue, item = item!());
        complete!(follow_ups = [follow_up("Next"), follow_up(queue)])
    };
    for queue in ["Other", "Nowhere", &other.rules().await.id, &new_id()] {
        worker.try_report(&lease, handing_on(queue)).await.refused("NOT_ALLOWED");
        let results = worker.try_settle([outcome(&lease, handing_on(queue))]).await.unwrap();
        assert_eq!(reason(&results[0].refusal), "NOT_ALLOWED");
    }
    assert_eq!(own.get(lease.id()).await, *lease.item());
    assert_eq!((next.items().await, other.items().await), (vec![], vec![]));

    worker.report(&lease, handing_on(&next.rules().await.id)).await;
    assert_eq!(next.counts().await.queued, 2);
}

async fn a_settle_refuses_only_the_leases_of_other_queues(w: &World) {
    let (own, other) = two_queues(w).await;
    let gone = TestQueue::create_on(own.api.clone(), rules!(name = "Gone")).await;
    let replaced = other.start(item!()).await;
    other.report(&replaced, release!()).await;
    let leases =
        [other.take().await, own.start(item!()).await, replaced, gone.start(item!()).await];
    gone.try_delete(true).await.unwrap();
    // A restart leaves the server knowing no queue by heart.
    w.restart().await;

    let worker = w.as_role(&own, "worker", &["Own", "Gone"]).await;
    for _ in 0..2 {
        let outcomes = leases.each_ref().map(|lease| outcome(lease, complete!()));
        let results = worker.try_settle(outcomes).await.unwrap();
        let reasons = Vec::from_iter(results.iter().map(|result| reason(&result.refusal)));
        // A token that proves nothing must not tell whether its queue exists.
        assert_eq!(reasons, ["NOT_ALLOWED", "", "LEASE_LOST", "LEASE_LOST"]);
        assert_eq!(other.report(&leases[0], extend!()).await.state(), Processing);
    }
    assert_eq!(own.get(leases[1].id()).await.state(), Processed);
}

async fn a_key_follows_the_name_of_a_queue_that_comes_and_goes(w: &World) {
    let (own, _) = two_queues(w).await;
    let later = w.as_role(&TestQueue::named(&own.api, "Later"), "operator", &["later"]).await;
    later.try_create(item!()).await.refused("QUEUE_NOT_FOUND");
    let root = TestQueue::create_on(own.api.clone(), rules!(name = "LATER")).await;
    let by_old_id = TestQueue::named(&later.api, &later.rules().await.id);
    let lease = by_old_id.start(item!()).await;

    root.replace().await;
    later.assert_lost(&lease).await;
    assert!(by_old_id.try_create(item!()).await.is_err());
    TestQueue::named(&later.api, &later.rules().await.id).add("new").await;
    assert_eq!(each!(later.items().await, name), ["new"]);
}

async fn a_lease_outlasts_the_key_that_took_it(w: &World) {
    let (own, _) = two_queues(w).await;
    own.add("long").await;
    let lease = w.as_role(&own, "worker", &["Own"]).await.take().await;
    w.revoke_key("worker").await;
    let successor = w.as_role(&own, "worker", &["Own"]).await;
    assert_eq!(successor.report(&lease, complete!()).await.state(), Processed);
}
