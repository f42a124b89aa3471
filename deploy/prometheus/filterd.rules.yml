# What to do about each alert is in docs/monitoring.md.
# Test a change with: promtool test rules filterd.rules.test.yml
groups:
  - name: filterd-mail
    rules:
      - alert: FilterdDown
        expr: up{job="filterd"} == 0 or absent(up{job="filterd"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: filterd does not answer, so mail may be queueing

      - alert: FilterdNextHopFailing
        expr: |
          sum without (outcome) (rate(filterd_next_hop_attempts_total{outcome=~"failed|deferred"}[15m]))
            / sum without (outcome) (rate(filterd_next_hop_attempts_total[15m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The next hop fails or defers most mail

      - alert: FilterdMailUnscored
        expr: |
          sum without (reason) (rate(filterd_unscored_total[5m]))
            / sum without (verdict) (rate(filterd_verdicts_total[5m])) > 0.05
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of mail is delivered unscored

      - alert: FilterdStoreFailing
        expr: rate(filterd_store_errors_total[2m]) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Calls to the store keep failing

      - alert: FilterdModelDamaged
        expr: increase(filterd_model_rebuilds_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Part of a model was missing from the store

      - alert: FilterdScoringSlow
        expr: histogram_quantile(0.99, rate(filterd_stage_seconds_bucket{stage="score"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of messages take more than 250 ms to score

      - alert: FilterdRefusingConnections
        expr: rate(filterd_refused_connections_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A listener keeps refusing connections

  # These add up the hosts, since a report need not reach the host that gave the verdict.
  - name: filterd-quality
    rules:
      - record: job_verdict:filterd_verdicts:increase1d
        expr: sum by (job, verdict) (increase(filterd_verdicts_total{verdict!="unscored"}[1d]))

      - record: job:filterd_ham_flagged:increase1d
        expr: sum by (job) (increase(filterd_reported_verdicts_total{label="ham", verdict="spam"}[1d]))

      - record: job:filterd_spam_missed:increase1d
        expr: sum by (job) (increase(filterd_reported_verdicts_total{label="spam", verdict!="spam"}[1d]))

      # Both estimates see only the mistakes that people report, so the true rates are higher.
      - record: job:filterd_ham_flagged:ratio1d
        expr: |
          job:filterd_ham_flagged:increase1d
            / (job:filterd_ham_flagged:increase1d
               + sum by (job) (job_verdict:filterd_verdicts:increase1d{verdict!="spam"}))

      - record: job:filterd_spam_missed:ratio1d
        expr: |
          job:filterd_spam_missed:increase1d
            / (job:filterd_spam_missed:increase1d
               + sum by (job) (job_verdict:filterd_verdicts:increase1d{verdict="spam"}))

      - alert: FilterdHamFlagged
        expr: job:filterd_ham_flagged:ratio1d > 0.005 and job:filterd_ham_flagged:increase1d >= 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: People report that over 0.5% of good mail is flagged

      - alert: FilterdSpamMissed
        expr: job:filterd_spam_missed:ratio1d > 0.25 and job:filterd_spam_missed:increase1d >= 50
        for: 1h
        labels: {severity: info}
        annotations:
          summary: People report that over 25% of spam is missed

      # The same hour of the day before, because the share rises every night.
      - alert: FilterdSpamShareJumped
        expr: |
          sum by (job) (rate(filterd_verdicts_total{verdict="spam"}[1h]))
            / sum by (job) (rate(filterd_verdicts_total[1h]))
          - sum by (job) (rate(filterd_verdicts_total{verdict="spam"}[1h] offset 1d))
            / sum by (job) (rate(filterd_verdicts_total[1h] offset 1d)) > 0.3
          and sum by (job) (increase(filterd_verdicts_total[1h])) >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The share of spam is over 30 points above yesterday's

      - alert: FilterdFeedbackStopped
        expr: |
          sum by (job) (increase(filterd_reports_total[3d])) == 0
          and sum by (job) (increase(filterd_verdicts_total[3d])) >= 5000
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Mail flows, but no report has come for three days

      - alert: FilterdFeedbackBackingUp
        expr: filterd_spool_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Reports have waited in the spool for over ten minutes

      - alert: FilterdSiteKnowsTooLittle
        expr: max by (job, label) (filterd_site_lessons) < 200
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The site model has under 200 lessons of one kind
