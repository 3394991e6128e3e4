# promtool test rules deploy/prometheus/alerts.test.yml
# A check with no exp_alerts expects silence.
rule_files: [alerts.yml]

tests:
  - name: a quiet topic and no queries raise nothing
    interval: 1m
    input_series:
      - &learner { series: 'up{job="streamrec-learner", instance="l", model="m"}', values: 1x60 }
      - &worker { series: 'up{job="streamrec-worker", instance="w", model="m"}', values: 1x60 }
      - &active { series: 'streamrec_learner_active{job="streamrec-learner", instance="l", model="m"}', values: 1x60 }
      - &ready { series: 'streamrec_worker_ready{job="streamrec-worker", instance="w", model="m"}', values: 1x60 }
      - { series: 'streamrec_model_age_seconds{model="m"}', values: 0.8x60 }
      - { series: 'streamrec_consumer_lag{model="m"}', values: 0x60 }
      - { series: 'streamrec_events_total{model="m"}', values: 500x60 }
      - { series: 'streamrec_rejected_events_total{model="m", reason="invalid_json"}', values: 100x60 }
      - { series: 'streamrec_requests_total{model="m", code="5xx"}', values: 7x60 }
      - { series: 'streamrec_request_duration_seconds_bucket{model="m", route="predict", le="0.25"}', values: 0x60 }
      - { series: 'streamrec_request_duration_seconds_bucket{model="m", route="predict", le="+Inf"}', values: 7x60 }
      - { series: 'streamrec_drift_alarm{model="m"}', values: 0x60 }
      - { series: 'streamrec_drift_alarms_total{model="m"}', values: 2x60 }
    promql_expr_test:
      - { expr: "count_over_time(ALERTS[1h])", eval_time: 1h }

  - name: every target has gone
    interval: 1m
    alert_rule_test:
      - alertname: StreamrecNotScraped
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: Prometheus knows of no learner and no worker. }

  - name: the only worker dies
    interval: 1m
    input_series:
      - *learner
      - *active
      - { series: 'up{job="streamrec-worker", instance="w", model="m"}', values: 1 0x10 }
      - { series: 'streamrec_worker_ready{job="streamrec-worker", instance="w", model="m"}', values: 1 stale }
    alert_rule_test:
      - { alertname: StreamrecNoLearner, eval_time: 6m }
      - alertname: StreamrecNoWorker
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, model: m }
            exp_annotations: { summary: No worker can answer for m. }
      - alertname: StreamrecProcessDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, model: m, job: streamrec-worker, instance: w }
            exp_annotations: { summary: w does not answer scrapes. }

  - name: a standby takes over, and later no learner is left
    interval: 1m
    input_series:
      - *worker
      - *ready
      - { series: 'streamrec_learner_alive{job="streamrec-worker", instance="w", model="m"}', values: 1 0 1 1 0x10 }
      - { series: 'streamrec_learner_active{instance="first", model="m"}', values: 1 stale }
      - { series: 'streamrec_learner_active{instance="standby", model="m"}', values: 0 0 1 1 stale }
      - { series: 'streamrec_learner_active{instance="l", model="another"}', values: 1x10 }
    alert_rule_test:
      - { alertname: StreamrecNoLearner, eval_time: 1m }
      - { alertname: StreamrecNoLearner, eval_time: 2m }
      - alertname: StreamrecNoLearner
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, model: m }
            exp_annotations: { summary: No learner holds the lease of m. }

  - name: Redis goes away, and the model ages
    interval: 1m
    input_series:
      - { series: 'streamrec_learner_waiting{instance="l", model="m"}', values: 0 1x10 }
      - { series: 'streamrec_store_reachable{instance="w", model="m"}', values: 1 0x10 }
      - { series: 'streamrec_model_age_seconds{instance="w", model="m"}', values: 0+60x10 }
    alert_rule_test:
      - alertname: StreamrecServerUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, model: m, instance: l }
            exp_annotations: { summary: l is waiting for Kafka or Redis. }
          - exp_labels: { severity: warning, model: m, instance: w }
            exp_annotations: { summary: w is waiting for Kafka or Redis. }
      - { alertname: StreamrecModelStale, eval_time: 3m }
      - alertname: StreamrecModelStale
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, model: m }
            exp_annotations: { summary: Answers for m are 4m 0s old. }

  - name: a backlog that lasts, and a burst that does not
    interval: 1m
    input_series:
      - { series: 'streamrec_consumer_lag{instance="standby", model="m"}', values: 0x20 }
      - { series: 'streamrec_worker_lag{instance="w", model="m"}', values: 0+20000x20 }
      - { series: 'streamrec_consumer_lag{instance="l", model="burst"}', values: 0 900000x5 0x15 }
    alert_rule_test:
      - { alertname: StreamrecLag, eval_time: 6m }
      - alertname: StreamrecLag
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, model: m }
            exp_annotations: { summary: m is 220k events behind. }

  - name: rejections count as a share, even when nothing else arrives
    interval: 1m
    input_series:
      - { series: 'streamrec_events_total{model="m"}', values: 0x20 }
      - { series: 'streamrec_rejected_events_total{model="m", reason="invalid_json"}', values: 0+5x20 }
      - { series: 'streamrec_events_total{model="busy"}', values: 0+10000x20 }
      - { series: 'streamrec_rejected_events_total{model="busy", reason="invalid_json"}', values: 0+50x20 }
    alert_rule_test:
      - alertname: StreamrecRejections
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, model: m }
            exp_annotations: { summary: m rejects 100% of its events. }

  - name: slow queries count, and slow writes do not
    interval: 1m
    input_series:
      - { series: 'streamrec_request_duration_seconds_bucket{model="m", route="predict", le="0.1"}', values: 0+96x20 }
      - { series: 'streamrec_request_duration_seconds_bucket{model="m", route="predict", le="0.5"}', values: 0+100x20 }
      - { series: 'streamrec_request_duration_seconds_bucket{model="m", route="predict", le="+Inf"}', values: 0+100x20 }
      - { series: 'streamrec_request_duration_seconds_bucket{model="writes", route="events", le="0.5"}', values: 0x20 }
      - { series: 'streamrec_request_duration_seconds_bucket{model="writes", route="events", le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - alertname: StreamrecSlowQueries
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, model: m }
            exp_annotations: { summary: 1% of queries for m take over 400ms. }

  - name: lasting 5xx answers count, and a blip or callers' mistakes do not
    interval: 1m
    input_series:
      - { series: 'streamrec_requests_total{model="m", code="2xx"}', values: 0+95x20 }
      - { series: 'streamrec_requests_total{model="m", code="5xx"}', values: 0+5x20 }
      - { series: 'streamrec_requests_total{model="blip", code="4xx"}', values: 0+95x20 }
      - { series: 'streamrec_requests_total{model="blip", code="5xx"}', values: 0 0 50x18 }
    alert_rule_test:
      - alertname: StreamrecErrors
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, model: m }
            exp_annotations: { summary: 5% of requests for m fail. }

  - name: a model whose error has run away
    interval: 1m
    input_series:
      - { series: 'streamrec_model_runaway{model="m"}', values: 0 1x5 }
      - { series: 'streamrec_model_runaway{model="sound"}', values: 0x6 }
    alert_rule_test:
      - alertname: StreamrecRunaway
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, model: m }
            exp_annotations: { summary: "The error of m has run away, and its answers are wrong." }

  - name: a drift alarm is seen however short, and a rebuild is none
    interval: 1m
    input_series:
      - { series: 'streamrec_drift_alarm{model="long"}', values: 0 1x40 }
      - { series: 'streamrec_drift_alarms_total{model="long"}', values: 0 1x40 }
      - { series: 'streamrec_drift_alarm{model="short"}', values: 0x40 }
      - { series: 'streamrec_drift_alarms_total{model="short"}', values: 0 1x40 }
      - { series: 'streamrec_drift_alarm{model="rebuilt"}', values: 0x40 }
      - { series: 'streamrec_drift_alarms_total{model="rebuilt"}', values: 5 2x40 }
    alert_rule_test:
      - alertname: StreamrecDrift
        eval_time: 2m
        exp_alerts:
          - &long
            exp_labels: { severity: warning, model: long }
            exp_annotations: { summary: The events that long learns from have changed. }
          - exp_labels: { severity: warning, model: short }
            exp_annotations: { summary: The events that short learns from have changed. }
      - { alertname: StreamrecDrift, eval_time: 30m, exp_alerts: [*long] }

  - name: lists fall behind trending, with enough events to tell
    interval: 1m
    input_series:
      - { series: 'streamrec_prequential_ndcg{model="poor", ranker="streamrec"}', values: 0.1x40 }
      - { series: 'streamrec_prequential_ndcg{model="poor", ranker="trending"}', values: 0.2x40 }
      - { series: 'streamrec_model_events{model="poor"}', values: 9000x40 }
      - { series: 'streamrec_prequential_ndcg{model="level", ranker="streamrec"}', values: 0.18x40 }
      - { series: 'streamrec_prequential_ndcg{model="level", ranker="trending"}', values: 0.2x40 }
      - { series: 'streamrec_model_events{model="level"}', values: 9000x40 }
      - { series: 'streamrec_prequential_ndcg{model="young", ranker="streamrec"}', values: 0.1x40 }
      - { series: 'streamrec_prequential_ndcg{model="young", ranker="trending"}', values: 0.2x40 }
      - { series: 'streamrec_model_events{model="young"}', values: 50x40 }
    alert_rule_test:
      - { alertname: StreamrecPoorLists, eval_time: 20m }
      - alertname: StreamrecPoorLists
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, model: poor }
            exp_annotations: { summary: The lists of poor are well behind plain trending. }
