# docs/troubleshooting.md says what to do about each.
groups:
  - name: workqueue-replicas
    rules:
      - alert: WorkqueueDown
        expr: up{job="workqueue"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: WorkqueueNotReady
        expr: workqueue_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database."

      - alert: WorkqueueStoreFull
        expr: sum by (job) (rate(workqueue_calls_total{reason="STORE_FULL"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Changes are refused, since the store is full."

      - alert: WorkqueueCommitsFailing
        expr: rate(workqueue_commit_failures_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Commits keep failing on {{ $labels.instance }}."

      - alert: WorkqueueOverloaded
        expr: sum by (job, instance) (rate(workqueue_calls_total{reason="OVERLOADED"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing calls as OVERLOADED."

      - alert: WorkqueueConnectionsNearLimit
        expr: workqueue_connections / workqueue_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used nine tenths of its connections."

      - alert: WorkqueueCommitsSlow
        expr: histogram_quantile(0.99, rate(workqueue_commit_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in 100 on {{ $labels.instance }} takes over a second."

      - alert: WorkqueueNotHearingReplicas
        expr: workqueue_hears_replicas == 0 and workqueue_ready == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} learns of other replicas' changes only by polling."

      - alert: WorkqueueQueuesNotScraped
        expr: workqueue_queues_scraped == 0 and workqueue_ready == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no figures for its queues."

  # Every replica reports every queue, so these take the greatest and never the sum.
  - name: workqueue-queues
    rules:
      - alert: WorkqueueItemsWaiting
        expr: |
          max by (job, queue) (workqueue_queue_oldest_ready_age_seconds) > 3600
          unless max by (job, queue) (workqueue_queue_dequeue_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An item of {{ $labels.queue }} has waited over an hour for a worker."

      - alert: WorkqueueSlaBreached
        expr: max by (job, queue) (workqueue_queue_sla_items{status="breached"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has open items that are past their due time."

      - alert: WorkqueueCircuitOpen
        expr: max by (job, queue) (workqueue_queue_circuit_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The circuit of {{ $labels.queue }} is open."

      - alert: WorkqueueSubscriberStalled
        expr: |
          max by (job, queue, subscription) (
            min_over_time(workqueue_queue_subscriber_lag_events[15m]) > 0
            and resets(workqueue_queue_subscriber_lag_events[15m]) == 0
            and delta(workqueue_queue_subscriber_lag_events[15m]) > 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }} only falls further behind on {{ $labels.queue }}."

      - alert: WorkqueueNotificationFailing
        expr: max by (job, queue, notification) (workqueue_queue_notification_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.notification }} of {{ $labels.queue }} cannot be sent."

      - alert: WorkqueueNotificationMissedEvents
        expr: |
          max by (job, queue, notification) (
            increase(workqueue_queue_notification_missed_events_total[1h])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.notification }} of {{ $labels.queue }} has lost events to retention."
