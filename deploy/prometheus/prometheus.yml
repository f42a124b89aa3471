# Add these entries to your own prometheus.yml, or use the file as it is.
# The rules and the dashboard expect the job to be named filterd.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - filterd.rules.yml

scrape_configs:
  - job_name: filterd
    static_configs:
      # One target for each host, however many workers it runs.
      - targets: ["127.0.0.1:9725"]
