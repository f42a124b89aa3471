# Each alert stays quiet on a healthy or harmless input, and fires on a bad one.
rule_files: [filterd.rules.yml]
evaluation_interval: 1m

tests:
  - name: filterd stops answering
    input_series:
      - {series: 'up{job="filterd", instance="mx1"}', values: 1x5 0 1x3 0x5}
    alert_rule_test:
      - {alertname: FilterdDown, eval_time: 7m}
      - alertname: FilterdDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: filterd, instance: mx1}
            exp_annotations: &down
              summary: filterd does not answer, so mail may be queueing

  - name: nothing scrapes filterd
    input_series:
      - {series: 'up{job="node"}', values: 1x5}
    alert_rule_test:
      - alertname: FilterdDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: filterd}
            exp_annotations: *down

  - name: one next hop dies, while the other only refuses unknown users
    input_series:
      - {series: 'filterd_next_hop_attempts_total{listener="a", outcome="accepted"}', values: 0+10x20 200x20}
      - {series: 'filterd_next_hop_attempts_total{listener="a", outcome="failed"}', values: 0x20 10+10x20}
      - {series: 'filterd_next_hop_attempts_total{listener="b", outcome="refused"}', values: 0+10x41}
      - {series: 'filterd_next_hop_attempts_total{listener="b", outcome="deferred"}', values: 0+1x41}
    alert_rule_test:
      - {alertname: FilterdNextHopFailing, eval_time: 20m}
      - alertname: FilterdNextHopFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, listener: a}
            exp_annotations:
              summary: The next hop fails or defers most mail

  - name: the store goes away and comes back
    input_series:
      - {series: 'filterd_verdicts_total{verdict="ham"}', values: 0+100x10 1000x9 1100+100x10}
      - {series: 'filterd_verdicts_total{verdict="unscored"}', values: 0 1x9 100+100x9 1000x10}
      - {series: 'filterd_unscored_total{reason="store-unavailable"}', values: 0 1x9 100+100x9 1000x10}
      - {series: filterd_store_errors_total, values: 0 1x9 10+10x9 100x10}
    alert_rule_test:
      - {alertname: FilterdMailUnscored, eval_time: 4m}
      - {alertname: FilterdStoreFailing, eval_time: 4m}
      - alertname: FilterdMailUnscored
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 5% of mail is delivered unscored
      - alertname: FilterdStoreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Calls to the store keep failing
      - {alertname: FilterdMailUnscored, eval_time: 27m}
      - {alertname: FilterdStoreFailing, eval_time: 27m}

  - name: a model is rebuilt, and a later restart resets the counter
    input_series:
      - {series: filterd_model_rebuilds_total, values: 0x5 1x70 0x10}
    alert_rule_test:
      - {alertname: FilterdModelDamaged, eval_time: 5m}
      - alertname: FilterdModelDamaged
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Part of a model was missing from the store
      - {alertname: FilterdModelDamaged, eval_time: 80m}

  - name: one message in ten becomes slow
    input_series:
      - {series: 'filterd_stage_seconds_bucket{stage="score", le="0.25"}', values: 0+100x15 1590+90x15}
      - {series: 'filterd_stage_seconds_bucket{stage="score", le="1.0"}', values: 0+100x31}
      - {series: 'filterd_stage_seconds_bucket{stage="score", le="+Inf"}', values: 0+100x31}
    alert_rule_test:
      - {alertname: FilterdScoringSlow, eval_time: 15m}
      - alertname: FilterdScoringSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, stage: score}
            exp_annotations:
              summary: Over 1% of messages take more than 250 ms to score

  - name: one stray connection, and then a steady stream
    input_series:
      - {series: 'filterd_refused_connections_total{listener="a"}', values: 0 1x14 2+1x15}
    alert_rule_test:
      - {alertname: FilterdRefusingConnections, eval_time: 12m}
      - alertname: FilterdRefusingConnections
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, listener: a}
            exp_annotations:
              summary: A listener keeps refusing connections

  - name: corrections rise, and reach another host than the mail did
    interval: 5m
    input_series:
      - {series: 'filterd_verdicts_total{job="filterd", instance="mx1", verdict="ham"}', values: 0+100x60}
      - {series: 'filterd_verdicts_total{job="filterd", instance="mx1", verdict="spam"}', values: 0+20x60}
      - series: 'filterd_reported_verdicts_total{job="filterd", instance="imap", label="ham", verdict="spam"}'
        values: 0 2x23 7+5x35
      - series: 'filterd_reported_verdicts_total{job="filterd", instance="imap", label="spam", verdict="unsure"}'
        values: 0+1x24 64+40x35
    alert_rule_test:
      - {alertname: FilterdHamFlagged, eval_time: 25m}
      - {alertname: FilterdHamFlagged, eval_time: 2h}
      - {alertname: FilterdSpamMissed, eval_time: 2h}
      - alertname: FilterdHamFlagged
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, job: filterd}
            exp_annotations:
              summary: People report that over 0.5% of good mail is flagged
      - alertname: FilterdSpamMissed
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: info, job: filterd}
            exp_annotations:
              summary: People report that over 25% of spam is missed

  - name: the share of spam goes from 20% to 80%
    interval: 10m
    input_series:
      - {series: 'filterd_verdicts_total{job="filterd", verdict="ham"}', values: 0+80x156 12500+20x12}
      - {series: 'filterd_verdicts_total{job="filterd", verdict="spam"}', values: 0+20x156 3200+80x12}
    alert_rule_test:
      - {alertname: FilterdSpamShareJumped, eval_time: 26h}
      - alertname: FilterdSpamShareJumped
        eval_time: 28h
        exp_alerts:
          - exp_labels: {severity: warning, job: filterd}
            exp_annotations:
              summary: The share of spam is over 30 points above yesterday's

  - name: reports stop after an hour
    interval: 1h
    input_series:
      - {series: 'filterd_verdicts_total{job="filterd", verdict="ham"}', values: 0+100x80}
      - {series: 'filterd_reports_total{job="filterd", label="spam", source="imap"}', values: 0 3x79}
    alert_rule_test:
      - {alertname: FilterdFeedbackStopped, eval_time: 70h}
      - alertname: FilterdFeedbackStopped
        eval_time: 75h
        exp_alerts:
          - exp_labels: {severity: info, job: filterd}
            exp_annotations:
              summary: Mail flows, but no report has come for three days

  - name: the spool is not drained
    input_series:
      - {series: filterd_spool_age_seconds, values: 0+60x20}
    alert_rule_test:
      - {alertname: FilterdFeedbackBackingUp, eval_time: 10m}
      - alertname: FilterdFeedbackBackingUp
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Reports have waited in the spool for over ten minutes

  - name: the site knows plenty of spam and little ham
    input_series:
      - {series: 'filterd_site_lessons{job="filterd", label="spam"}', values: 500x70}
      - {series: 'filterd_site_lessons{job="filterd", label="ham"}', values: 30x70}
    alert_rule_test:
      - {alertname: FilterdSiteKnowsTooLittle, eval_time: 30m}
      - alertname: FilterdSiteKnowsTooLittle
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, job: filterd, label: ham}
            exp_annotations:
              summary: The site model has under 200 lessons of one kind
