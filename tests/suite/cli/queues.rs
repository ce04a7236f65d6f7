use super::*;

cases! {
    every_flag_sets_its_rule_shows_it_and_can_be_unset @ sqlite,
    an_update_changes_only_what_it_names @ sqlite,
    pause_and_resume_take_either_side @ sqlite,
    list_pages_through_and_stats_count @ sqlite,
    deleting_items_with_a_queue_needs_force_and_consent @ sqlite,
}

async fn every_flag_sets_its_rule_shows_it_and_can_be_unset(w: &World) {
    let user = User::of(w).await;
    let settings = "description Bills,unique-references while-open,lease 1m30s,max-retries 0,\
        retry-delay 500ms,retry-multiplier 1.5,max-retry-delay 2h,max-requeues 7,sla 4h,\
        sla-risk-percent 50,time-to-live 2d,max-processing 3,rate-limit 100/1m,rate-burst 9,\
        circuit-breaker 5,probe-interval 10s,keep-processed 30d,keep-errors 90d,keep-events 1d";
    let settings = Vec::from_iter(settings.split(','));
    let line = format!("queue create Full --{}", settings.join(" --"));
    let (input, output) = (file("{}"), file("true"));
    let mut create = user.command(&line);
    create.args(["--ordering-skips-errors", "--retry-on-timeout"]);
    result_of(
        create.arg("--input-schema").arg(input.path()).arg("--output-schema").arg(output.path()),
    )
    .await;

    let queue = TestQueue::named(&user.queue.api, "Full");
    let full = queue.rules().await;
    let schema = |text: &str| msg!(Schema, kind = schema::Kind::JsonSchema(text.into()));
    let expected = rules!(
        description = "Bills",
        unique_references = UniqueReferences::WhileOpen,
        ordering_skips_errors = true,
        input_schema = schema("{}"),
        output_schema = schema("true"),
        lease_duration = secs(90),
        retry_policy = policy!(
            max_retries = 0,
            initial_delay = millis(500),
            multiplier = 1.5,
            max_delay = secs(2 * HOUR),
            retry_on_timeout = true
        ),
        max_requeues = 7,
        sla = secs(4 * HOUR),
        sla_risk_percent = 50,
        time_to_live = secs(2 * DAY),
        max_processing = 3,
        rate_limit = msg!(RateLimit, items = 100, period = secs(MINUTE), burst = 9),
        circuit_breaker = msg!(CircuitBreaker, failures = 5, probe_interval = secs(10)),
        retention =
            msg!(Retention, processed = secs(30 * DAY), error = secs(90 * DAY), events = secs(DAY)),
    );
    assert_eq!(settings_of(full), expected);
    assert_says(&user.run("queue show full").await, &settings);

    let names = Vec::from_iter(settings.iter().map(|it| it.split_once(' ').unwrap().0)).join(",");
    let others = "ordering-skips-errors,retry-on-timeout,input-schema,output-schema";
    user.run(&format!("queue update Full --unset {names},{others}")).await;
    assert_eq!(settings_of(queue.rules().await), settings_of(user.queue.rules().await));
}

fn settings_of(queue: Queue) -> Queue {
    Queue { id: String::new(), name: String::new(), create_time: None, version: 0, ..queue }
}

async fn an_update_changes_only_what_it_names(w: &World) {
    let user = User::of(w).await;
    user.run("queue update Q --retry-on-timeout --rate-limit 5/s --rate-burst 4 --sla 1h").await;
    assert_eq!(
        user.run("queue update Q --max-retries 3 --rate-limit 9/10s --unset sla").await,
        "Updated the queue Q.\n  max-retries: 10 -> 3\n  rate-limit: 5/1s -> 9/10s\n  \
         sla: 1h -> (none)\n"
    );
    assert_says(&user.run("queue update Q --max-retries 3").await, &["unchanged"]);
    assert_says(&user.fail("queue update Q").await, &["name a rule"]);
    assert_says(&user.fail("queue update Q --sla 1h --unset sla").await, &["both set and unset"]);
    assert_says(&user.fail("queue update Q --lease 8d").await, &["--lease: must be"]);
}

async fn pause_and_resume_take_either_side(w: &World) {
    let user = User::of(w).await;
    for (line, expected) in [
        ("queue pause Q", (true, false)),
        ("queue pause Q --enqueue", (true, true)),
        ("queue resume Q --dequeue", (false, true)),
        ("queue pause Q --dequeue", (true, true)),
        ("queue resume Q", (false, false)),
    ] {
        user.run(line).await;
        let rules = user.queue.rules().await;
        assert_eq!((rules.dequeue_paused, rules.enqueue_paused), expected, "{line}");
    }
}

async fn list_pages_through_and_stats_count(w: &World) {
    let user = User::of(w).await;
    join_all((0..100).map(|number| w.queue_with(rules!(name = format!("A{number}"))))).await;
    for state in [Error, Processed, Processed, Queued, Queued, Queued] {
        user.queue.add_in(state).await;
    }
    assert_says(&user.run("queue list").await, &["NAME QUEUED", "A0 0", "Q 3 0 0 2 1\n"]);
    assert_eq!(user.json("queue list").await[100]["name"], "Q");
    assert_says(
        &user.run("queue stats Q --activity 1h").await,
        &["queued 3", "ready 3", "processed 2", "error 1", "CREATED"],
    );
    let counts = &user.json("queue stats Q").await["counts"];
    assert_eq!([&counts["queued"], &counts["onHold"]], [3, 0]);
}

async fn deleting_items_with_a_queue_needs_force_and_consent(w: &World) {
    let user = User::of(w).await;
    user.queue.fill(2).await;
    assert_says(&user.fail("queue delete Q").await, &["2 items", "--force"]);
    assert_says(&user.fail("queue delete Q --force").await, &["its 2 items", "--yes"]);
    user.answer("queue delete Q --force", "delete the queue Q and its 2 items", "n");
    assert_eq!(user.queue.counts().await.queued, 2);
    user.run("queue delete Q --force --yes").await;
    user.queue.try_rules().await.refused("QUEUE_NOT_FOUND");
}
