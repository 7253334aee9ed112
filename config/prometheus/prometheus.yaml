# A whole Prometheus config for a daemon on this machine. Copy the two sections into your own.
rule_files: [rules.yaml]

scrape_configs:
  - job_name: gpu-inventory
    scrape_interval: 15s
    # authorization: {credentials_file: /etc/prometheus/gpu-inventory-token}
    static_configs:
      - targets: ["127.0.0.1:19400"]
