# Alert rules for Prometheus. Name this file under rule_files, and call the scrape job "eagerd".
# The thresholds are a start: copy the file and fit them to your traffic.
groups:
  - name: eagerd-server
    rules:
      - alert: EagerdDown
        expr: up{job="eagerd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped'

      - alert: EagerdCrashed
        expr: increase(eagerd_crashes_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} has crashed; its error log has the stack'

      - alert: EagerdReloadFailed
        expr: eagerd_alarm_open{kind="reload"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has refused a deploy, and still runs the one before'

      # At the limit a scrape may be refused, so this warns earlier.
      - alert: EagerdConnectionsNearLimit
        expr: eagerd_open_connections / eagerd_max_connections >= 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is at {{ $value | humanizePercentage }} of MaxConnections'

      # It also needs a failure every 50 s, so that one error on a quiet route does not fire it.
      - alert: EagerdServerErrors
        expr: >
          (sum without (class) (rate(eagerd_route_responses_total{class="5xx"}[5m])) > 0.02)
          / sum without (class) (rate(eagerd_route_responses_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.route }} on {{ $labels.instance }} answers {{ $value | humanizePercentage }} with 5xx'

      - alert: EagerdNotifierFailing
        expr: eagerd_notifier_last_attempt_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot deliver alarms by {{ $labels.notifier }}'

      - alert: EagerdCentreDown
        expr: eagerd_centre_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot reach {{ $labels.centre }}, and keeps its last good value'

      - alert: EagerdCentreValueRefused
        expr: eagerd_alarm_open{kind="centre-value"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has refused the value in its config centre; see eagerctl status'

      - alert: EagerdCertificateExpiring
        expr: eagerd_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.file }} on {{ $labels.instance }} expires in {{ $value | humanizeDuration }}; renew it, and reload'

      - alert: EagerdLogLinesDropped
        expr: increase(eagerd_dropped_log_lines_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} loses log lines to a slow or full disk'

  - name: eagerd-executors
    rules:
      # Uses an average, since a single low sample would restart the "for".
      - alert: EagerdThreadsBusy
        expr: avg_over_time(eagerd_executor_active[5m]) / eagerd_executor_max_threads >= 0.7
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.executor }} on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of MaxThreads'

      - alert: EagerdQueueFilling
        expr: avg_over_time(eagerd_executor_queued[2m]) / (eagerd_executor_max_queue_size > 0) >= 0.7
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.executor }} on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of MaxQueueSize'

      - alert: EagerdQueueWaitLong
        expr: histogram_quantile(0.99, rate(eagerd_executor_queue_wait_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.executor }} on {{ $labels.instance }} has a p99 queue wait of {{ $value | humanizeDuration }}'

      # The "for" is longer than the range, so that a single burst does not fire it.
      - alert: EagerdRequestsRefused
        expr: rate(eagerd_executor_rejected_total[2m]) + rate(eagerd_executor_expired_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.executor }} on {{ $labels.instance }} keeps turning requests away'

      - alert: EagerdHandlersTimingOut
        expr: rate(eagerd_executor_timed_out_total[2m]) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.executor }} on {{ $labels.instance }} keeps passing RunTimeout'

      - alert: EagerdHandlersStuck
        # eagerd_alarm_open also covers handlers that are stuck in a draining generation.
        expr: max without (kind) (eagerd_executor_stuck_handlers or eagerd_alarm_open{kind="stuck"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.executor }} on {{ $labels.instance }} has stuck handlers; see eagerctl stacks'

      - alert: EagerdStalled
        expr: eagerd_executor_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.executor }} on {{ $labels.instance }} completes nothing; see eagerctl stacks'
