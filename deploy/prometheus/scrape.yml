# A whole configuration for Prometheus on the collector's machine. Otherwise, copy the job and the
# rule file's line into yours. Paths are relative to this file.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: vitals
    # /metrics/light has 3 series a node; /metrics has about 320 for a node with 8 GPUs.
    metrics_path: /metrics
    scrape_interval: 1m
    scrape_timeout: 50s
    authorization:
      # A copy of the collector's credentials/http-token that only Prometheus can read.
      credentials_file: vitals-token
    static_configs:
      - targets: ["127.0.0.1:7448"]
    # Off loopback the collector speaks HTTPS. Copy its credentials/authority.crt too.
    # scheme: https
    # tls_config:
    #   ca_file: authority.crt
    #   server_name: vitals-collector
