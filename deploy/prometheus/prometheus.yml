global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - recording-rules.yml
  - alert-rules.yml

scrape_configs:
  - job_name: liac
    static_configs:
      - targets: ["liac:8420"]
