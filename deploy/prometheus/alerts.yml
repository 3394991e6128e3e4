# docs/monitoring.md says what to do about each alert.
# Each rule is one measure and one comparison, so that a test can find data for the measure.
groups:
  - name: streamrec
    rules:
      - alert: StreamrecNotScraped
        expr: (count(up{job=~"streamrec-(learner|worker)"}) or vector(0)) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus knows of no learner and no worker.

      - alert: StreamrecProcessDown
        expr: up{job=~"streamrec-(learner|worker)"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      # `0 * up` keeps the model in the result when no process is left to report.
      - alert: StreamrecNoWorker
        expr: |
          max by (model) (streamrec_worker_ready or 0 * up{job=~"streamrec-(learner|worker)"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No worker can answer for {{ $labels.model }}.

      - alert: StreamrecNoLearner
        expr: |
          max by (model) (
            streamrec_learner_active
            or streamrec_learner_alive
            or 0 * up{job=~"streamrec-(learner|worker)"}
          ) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No learner holds the lease of {{ $labels.model }}.

      - alert: StreamrecServerUnreachable
        expr: (streamrec_learner_waiting or 1 - streamrec_store_reachable) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is waiting for Kafka or Redis."

      # The age counts from the last time the model held all that the topic did, so it stays near
      # zero on a quiet topic.
      - alert: StreamrecModelStale
        expr: max by (model) (streamrec_model_age_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Answers for {{ $labels.model }} are {{ $value | humanizeDuration }} old.

      - alert: StreamrecLag
        expr: max by (model) (streamrec_consumer_lag or streamrec_worker_lag) > 10000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} is {{ $value | humanize }} events behind."

      - alert: StreamrecRejections
        expr: |
          sum by (model) (rate(streamrec_rejected_events_total[5m]))
          / sum by (model) (
            rate(streamrec_rejected_events_total[5m]) or rate(streamrec_events_total[5m])
          ) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} rejects {{ $value | humanizePercentage }} of its events."

      # Writes wait for Kafka and backups for the network, so only queries count.
      - alert: StreamrecSlowQueries
        expr: |
          histogram_quantile(0.99, sum by (model, le) (
            rate(streamrec_request_duration_seconds_bucket{route!~"events|backup|other"}[5m])
          )) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 1% of queries for {{ $labels.model }} take over {{ $value | humanizeDuration }}.

      - alert: StreamrecErrors
        expr: |
          sum by (model) (rate(streamrec_requests_total{code="5xx"}[5m]))
          / sum by (model) (rate(streamrec_requests_total[5m])) > 0.01
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests for {{ $labels.model }} fail."

      - alert: StreamrecRunaway
        expr: max by (model) (streamrec_model_runaway) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The error of {{ $labels.model }} has run away, and its answers are wrong.

      # On a fast stream an alarm can rise and clear between two scrapes, so the count is watched
      # too. `increase` would take a rebuilt model's lower count for new alarms.
      - alert: StreamrecDrift
        expr: |
          max by (model) (
            streamrec_drift_alarm
            + streamrec_drift_alarms_total - min_over_time(streamrec_drift_alarms_total[15m])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: The events that {{ $labels.model }} learns from have changed.

      # The figures rest on a sample, so they need enough events and a clear gap.
      - alert: StreamrecPoorLists
        expr: |
          (
            0.7 * max by (model) (streamrec_prequential_ndcg{ranker="trending"})
            - max by (model) (streamrec_prequential_ndcg{ranker="streamrec"})
          ) * (max by (model) (streamrec_model_events) > bool 5000) > 0.01
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The lists of {{ $labels.model }} are well behind plain trending.
