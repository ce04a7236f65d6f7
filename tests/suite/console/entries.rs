//! Notifications and schedules.

use super::*;

cases! {
    a_schedule_is_added_and_removed,
    an_edit_of_a_schedule_keeps_what_others_changed,
    a_notification_is_added_and_changed,
}

async fn a_schedule_is_added_and_removed(w: &World) {
    let (b, q) = (Browser::of(w).await.in_zone("Asia/Tokyo"), w.queue().await);
    let form = b.get(&b.get(&path_of(&q, "/rules")).await.link("Add a schedule")).await;
    let form = b.press(&form, "Save", &[("name", "leap / day"), ("cron", "never")]).await;
    form.refuses("cron", "never", "cannot be read");
    let typed = [("cron", "0 0 29 2 *"), ("item.input", "1.10")];
    let rules = b.press(&form, "Save", &typed).await;
    rules.says(200, "leap / day 0 0 29 2 * in Asia/Tokyo");
    assert_eq!(q.rules().await.schedules[0].item, Some(item!(input = "1.10")));
    b.press(&form, "Save", &typed).await.refuses("name", "leap / day", "leap / day");

    let form = b.get(&rules.link("leap / day")).await;
    b.press(&form, "Save", &[("remove", "true")]).await.says(200, "Removed the schedule");
    b.press(&form, "Save", &[]).await.says(400, "removed or renamed");
    assert_eq!(q.rules().await.schedules, []);
}

async fn an_edit_of_a_schedule_keeps_what_others_changed(w: &World) {
    let schedule = |name: &str, cron: &str, zone: &str| Schedule {
        name: name.into(),
        cron: cron.into(),
        time_zone: zone.into(),
        item: Some(item!(input = "a\r\nb\n", ordering_key = "kept")),
    };
    let leap = "0 0 29 2 *";
    let q = w.queue_with(rules!(schedules = vec![schedule("a", leap, "UTC")])).await;
    let b = Browser::of(w).await;
    let form = b.get(&path_of(&q, "/schedules?of=a")).await;
    let mut all = vec![schedule("b", leap, "UTC"), schedule("a", leap, "Europe/Paris")];
    q.update("schedules", rules!(schedules = all.clone())).await;

    let clash = b.press(&form, "Save", &[("time_zone", "Asia/Tokyo")]).await;
    clash.refuses("time_zone", "Asia/Tokyo", "Europe/Paris");
    b.press(&form, "Save", &[("cron", "5 0 29 2 *")]).await.says(200, "Saved the schedule");
    all[1].cron = "5 0 29 2 *".into();
    assert_eq!(q.rules().await.schedules, all);
}

async fn a_notification_is_added_and_changed(w: &World) {
    let q = w.notifying([]).await;
    let (b, receiver) = (Browser::of(w).await, Receiver::start());
    let form = b.get(&path_of(&q, "/notifications")).await;
    let form = b.press(&form, "Save", &[("name", "alarm")]).await;
    form.refuses("email.to", "", "either addresses or a webhook");
    for (name, typed, words) in
        [("email.to", "ap@example.com", "smtp"), ("webhook_url", "hook", "URL")]
    {
        b.press(&form, "Save", &[(name, typed)]).await.refuses(name, typed, words);
    }
    let url = &*receiver.url();
    let rules = b.press(&form, "Save", &[("webhook_url", url)]).await;
    rules.says(200, &format!("Failed, Circuit opened → {url}"));

    let ticks = [("event_types.circuit-opened", ""), ("error_kinds.business", "true")];
    b.press(&b.get(&rules.link("alarm")).await, "Save", &ticks).await.says(200, "Saved");
    let expected = Notification {
        event_types: vec![ItemFailed.into()],
        error_kinds: vec![ErrorKind::BusinessException.into()],
        ..webhook("alarm", url)
    };
    assert_eq!(q.rules().await.notifications, [expected]);
}
