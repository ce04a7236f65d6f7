# Run with: promtool test rules alerts.test.yaml
# Replica a and queue A are in trouble. The others are well, or have a reason not to be reported.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="workqueue",instance="a"}'
        values: 0x90
      - series: 'up{job="workqueue",instance="b"}'
        values: 1x90
    alert_rule_test:
      - {alertname: WorkqueueDown, eval_time: 0m}
      - alertname: WorkqueueDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: critical}
            exp_annotations:
              summary: a cannot be scraped.

  - interval: 1m
    input_series:
      - series: 'workqueue_ready{job="workqueue",instance="a"}'
        values: 0x90
      - series: 'workqueue_ready{job="workqueue",instance="b"}'
        values: 1x90
    alert_rule_test:
      - {alertname: WorkqueueNotReady, eval_time: 0m}
      - alertname: WorkqueueNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: critical}
            exp_annotations:
              summary: a cannot reach its database.

  - interval: 1m
    input_series:
      - series: 'workqueue_calls_total{job="workqueue",instance="a",method="CreateItem",code="RESOURCE_EXHAUSTED",reason="STORE_FULL"}'
        values: 0+1x90
    alert_rule_test:
      - {alertname: WorkqueueStoreFull, eval_time: 0m}
      - alertname: WorkqueueStoreFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, severity: critical}
            exp_annotations:
              summary: Changes are refused, since the store is full.

  - interval: 1m
    input_series:
      - series: 'workqueue_commit_failures_total{job="workqueue",instance="a"}'
        values: 0+1x90
      - series: 'workqueue_commit_failures_total{job="workqueue",instance="b"}'
        values: 0x27 1x60
    alert_rule_test:
      - {alertname: WorkqueueCommitsFailing, eval_time: 0m}
      - alertname: WorkqueueCommitsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: critical}
            exp_annotations:
              summary: Commits keep failing on a.

  - interval: 1m
    input_series:
      - series: 'workqueue_calls_total{job="workqueue",instance="a",method="CreateItem",code="RESOURCE_EXHAUSTED",reason="OVERLOADED"}'
        values: 0+60x90
      - series: 'workqueue_calls_total{job="workqueue",instance="b",method="CreateItem",code="RESOURCE_EXHAUSTED",reason="OVERLOADED"}'
        values: 7x90
    alert_rule_test:
      - {alertname: WorkqueueOverloaded, eval_time: 0m}
      - alertname: WorkqueueOverloaded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: warning}
            exp_annotations:
              summary: a keeps refusing calls as OVERLOADED.

  - interval: 1m
    input_series:
      - series: 'workqueue_commit_duration_seconds_bucket{job="workqueue",instance="a",le="1.0"}'
        values: 0+90x90
      - series: 'workqueue_commit_duration_seconds_bucket{job="workqueue",instance="a",le="2.5"}'
        values: 0+100x90
      - series: 'workqueue_commit_duration_seconds_bucket{job="workqueue",instance="a",le="+Inf"}'
        values: 0+100x90
      - series: 'workqueue_commit_duration_seconds_bucket{job="workqueue",instance="b",le="1.0"}'
        values: 0+100x90
      - series: 'workqueue_commit_duration_seconds_bucket{job="workqueue",instance="b",le="2.5"}'
        values: 0+100x90
      - series: 'workqueue_commit_duration_seconds_bucket{job="workqueue",instance="b",le="+Inf"}'
        values: 0+100x90
    alert_rule_test:
      - {alertname: WorkqueueCommitsSlow, eval_time: 0m}
      - alertname: WorkqueueCommitsSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: warning}
            exp_annotations:
              summary: One commit in 100 on a takes over a second.

  - interval: 1m
    input_series:
      - series: 'workqueue_hears_replicas{job="workqueue",instance="a"}'
        values: 0x90
      - series: 'workqueue_hears_replicas{job="workqueue",instance="b"}'
        values: 0x90
      - series: 'workqueue_ready{job="workqueue",instance="a"}'
        values: 1x90
      - series: 'workqueue_ready{job="workqueue",instance="b"}'
        values: 0x90
    alert_rule_test:
      - {alertname: WorkqueueNotHearingReplicas, eval_time: 0m}
      - alertname: WorkqueueNotHearingReplicas
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: warning}
            exp_annotations:
              summary: a learns of other replicas' changes only by polling.

  - interval: 1m
    input_series:
      - series: 'workqueue_queues_scraped{job="workqueue",instance="a"}'
        values: 0x90
      - series: 'workqueue_queues_scraped{job="workqueue",instance="b"}'
        values: 0x90
      - series: 'workqueue_ready{job="workqueue",instance="a"}'
        values: 1x90
      - series: 'workqueue_ready{job="workqueue",instance="b"}'
        values: 0x90
    alert_rule_test:
      - {alertname: WorkqueueQueuesNotScraped, eval_time: 0m}
      - alertname: WorkqueueQueuesNotScraped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: warning}
            exp_annotations:
              summary: a gives no figures for its queues.

  - interval: 1m
    input_series:
      - series: 'workqueue_queue_oldest_ready_age_seconds{job="workqueue",instance="a",queue="A"}'
        values: 4000x90
      - series: 'workqueue_queue_oldest_ready_age_seconds{job="workqueue",instance="b",queue="A"}'
        values: 4000x90
      - series: 'workqueue_queue_oldest_ready_age_seconds{job="workqueue",instance="a",queue="B"}'
        values: 4000x90
      - series: 'workqueue_queue_dequeue_paused{job="workqueue",instance="a",queue="A"}'
        values: 0x90
      - series: 'workqueue_queue_dequeue_paused{job="workqueue",instance="b",queue="A"}'
        values: 0x90
      - series: 'workqueue_queue_dequeue_paused{job="workqueue",instance="a",queue="B"}'
        values: 1x90
      - series: 'workqueue_queue_oldest_ready_age_seconds{job="workqueue",instance="a",queue="C"}'
        values: 3000x90
    alert_rule_test:
      - {alertname: WorkqueueItemsWaiting, eval_time: 0m}
      - alertname: WorkqueueItemsWaiting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, queue: A, severity: warning}
            exp_annotations:
              summary: An item of A has waited over an hour for a worker.

  - interval: 1m
    input_series:
      - series: 'workqueue_queue_sla_items{job="workqueue",instance="a",queue="A",status="breached"}'
        values: 1x90
      - series: 'workqueue_queue_sla_items{job="workqueue",instance="b",queue="A",status="breached"}'
        values: 1x90
      - series: 'workqueue_queue_sla_items{job="workqueue",instance="a",queue="B",status="breached"}'
        values: 0x90
      - series: 'workqueue_queue_sla_items{job="workqueue",instance="a",queue="B",status="at_risk"}'
        values: 1x90
    alert_rule_test:
      - {alertname: WorkqueueSlaBreached, eval_time: 0m}
      - alertname: WorkqueueSlaBreached
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, queue: A, severity: warning}
            exp_annotations:
              summary: A has open items that are past their due time.

  - interval: 1m
    input_series:
      - series: 'workqueue_queue_circuit_open{job="workqueue",instance="a",queue="A"}'
        values: 1x90
      - series: 'workqueue_queue_circuit_open{job="workqueue",instance="b",queue="A"}'
        values: 1x90
      - series: 'workqueue_queue_circuit_open{job="workqueue",instance="a",queue="B"}'
        values: 0x90
    alert_rule_test:
      - {alertname: WorkqueueCircuitOpen, eval_time: 0m}
      - alertname: WorkqueueCircuitOpen
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, queue: A, severity: warning}
            exp_annotations:
              summary: The circuit of A is open.

  - interval: 1m
    input_series:
      - series: 'workqueue_queue_subscriber_lag_events{job="workqueue",instance="a",queue="A",subscription="billing"}'
        values: 1+5x90
      - series: 'workqueue_queue_subscriber_lag_events{job="workqueue",instance="b",queue="A",subscription="billing"}'
        values: 1+5x90
      - series: 'workqueue_queue_subscriber_lag_events{job="workqueue",instance="a",queue="B",subscription="billing"}'
        values: 1+5x9 1+5x9 1+5x9 1+5x9
    alert_rule_test:
      - {alertname: WorkqueueSubscriberStalled, eval_time: 0m}
      - alertname: WorkqueueSubscriberStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, queue: A, subscription: billing, severity: warning}
            exp_annotations:
              summary: billing only falls further behind on A.

  - interval: 1m
    input_series:
      - series: 'workqueue_queue_notification_failing{job="workqueue",instance="a",queue="A",notification="hook"}'
        values: 1x90
      - series: 'workqueue_queue_notification_failing{job="workqueue",instance="b",queue="A",notification="hook"}'
        values: 1x90
      - series: 'workqueue_queue_notification_failing{job="workqueue",instance="a",queue="B",notification="hook"}'
        values: 0x24 1x60
    alert_rule_test:
      - {alertname: WorkqueueNotificationFailing, eval_time: 0m}
      - alertname: WorkqueueNotificationFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, queue: A, notification: hook, severity: warning}
            exp_annotations:
              summary: hook of A cannot be sent.

  - interval: 1m
    input_series:
      - series: 'workqueue_queue_notification_missed_events_total{job="workqueue",instance="a",queue="A",notification="hook"}'
        values: 0x10 4x60
      - series: 'workqueue_queue_notification_missed_events_total{job="workqueue",instance="b",queue="A",notification="hook"}'
        values: 0x10 4x60
      - series: 'workqueue_queue_notification_missed_events_total{job="workqueue",instance="a",queue="B",notification="hook"}'
        values: 4x90
    alert_rule_test:
      - {alertname: WorkqueueNotificationMissedEvents, eval_time: 0m}
      - alertname: WorkqueueNotificationMissedEvents
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, queue: A, notification: hook, severity: warning}
            exp_annotations:
              summary: hook of A has lost events to retention.

  - interval: 1m
    input_series:
      - series: 'workqueue_connections{job="workqueue",instance="a"}'
        values: 950x90
      - series: 'workqueue_connections{job="workqueue",instance="b"}'
        values: 950x90
      - series: 'workqueue_connections_limit{job="workqueue",instance="a"}'
        values: 1000x90
      - series: 'workqueue_connections_limit{job="workqueue",instance="b"}'
        values: 10000x90
    alert_rule_test:
      - {alertname: WorkqueueConnectionsNearLimit, eval_time: 0m}
      - alertname: WorkqueueConnectionsNearLimit
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: workqueue, instance: a, severity: warning}
            exp_annotations:
              summary: a has used nine tenths of its connections.
