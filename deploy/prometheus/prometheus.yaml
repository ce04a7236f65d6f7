rule_files: [alerts.yaml]

scrape_configs:
  # The alerts know the job by this name.
  - job_name: workqueue
    scrape_interval: 30s
    # From: workqueue key create prometheus --role reader
    authorization:
      credentials_file: /etc/prometheus/workqueue.key
    # Each replica, and not a balancer in front of them. With TLS, add `scheme: https`.
    static_configs:
      - targets: ["127.0.0.1:50051", "127.0.0.1:50052"]
