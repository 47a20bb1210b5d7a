# Prometheus rules for one or more services, each scraped as a job whose name starts with ehs.
# docs/alerts.md says what to do about each.
groups:
  - name: ehs
    rules:
      - alert: EHSDown
        expr: max by (job) (up{job=~"ehs.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No instance of {{ $labels.job }} answers."}

      - alert: EHSIntakeNotReading
        expr: max by (job, cluster, topic, cause) (eh_intake_obstacles) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.job }} is not reading {{ or $labels.topic \"its error topics\" }}: {{ $labels.cause }}."}

      - alert: EHSCannotSeeKafka
        expr: max by (job) (eh_intake_waiting) unless on (job) eh_intake_stalled_partitions
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.job }} cannot read the offsets of any error topic."}

      - alert: EHSIntakeStalled
        expr: max by (job, cluster, topic) (eh_intake_stalled_partitions) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} partitions of {{ $labels.topic }} do not move."}

      - alert: EHSIntakeLostRecords
        expr: max by (job, cause) (eh_intake_open_losses) > 0
        labels: {severity: critical}
        annotations: {summary: "Reports never reached {{ $labels.job }}: {{ $labels.cause }}."}

      - alert: EHSGaugesStale
        expr: time() - max by (job) (eh_sampled_timestamp_seconds) > 300
        labels: {severity: warning}
        annotations: {summary: "The gauges of {{ $labels.job }} are {{ $value | humanizeDuration }} old."}

      - alert: EHSDeadLetters
        expr: sum by (job, reason) (increase(eh_dead_letters_total[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.job }} has written dead letters: {{ $labels.reason }}."}

      - alert: EHSResendsFail
        expr: sum by (job, reason) (increase(eh_resend_failures_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.job }} cannot send its resends: {{ $labels.reason }}."}

      - alert: EHSResendsLate
        expr: max by (job) (eh_resend_lag_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A resend of {{ $labels.job }} is {{ $value | humanizeDuration }} late."}

      - alert: EHSOutcomesOverdue
        expr: max by (job) (eh_resends_overdue) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} resends of {{ $labels.job }} have not been consumed."}

      - alert: EHSGroupsOnHold
        expr: max by (job) (eh_held_groups) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The resends of {{ $value }} groups in {{ $labels.job }} keep failing."}

      - alert: EHSTasksFail
        expr: sum by (job) (increase(eh_task_failures_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.job }} cannot create or close tasks."}

      - alert: EHSErrorsUnattended
        expr: max by (job) (eh_oldest_open_error_age_seconds) > 3 * 86400
        labels: {severity: info}
        annotations: {summary: "An open error of {{ $labels.job }} failed {{ $value | humanizeDuration }} ago."}
