global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - filterd.rules.yml

scrape_configs:
  - job_name: filterd
    static_configs:
      - targets: ["filterd:9725"]
