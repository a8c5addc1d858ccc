# For a Prometheus on the host that runs docker-compose.yml. The alerts expect the job to be named keepline.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: keepline
    static_configs:
      # Each process has its own metrics: list every replica and every worker.
      - targets: ["127.0.0.1:8051", "127.0.0.1:8052"]
