# Cases for `promtool test rules`. Each has series that must fire and series that must not, and
# lists all that is firing. A value stands for a minute.
rule_files: [../../../conf/prometheus-rules.yml]
evaluation_interval: 1m

tests:
  - name: a server that stays down, and not one that misses a scrape or is another job's
    interval: 1m
    input_series:
      - {series: 'up{job="eagerd", instance="down"}', values: 1 1 0 0}
      - {series: 'up{job="eagerd", instance="blip"}', values: 1 1 1 0}
      - {series: 'up{job="other", instance="other"}', values: 0 0 0 0}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="EagerdDown", instance="down"}', value: 1}

  - name: new crashes and lost lines, and not old ones or the reset of a counter
    interval: 1m
    input_series:
      - {series: 'eagerd_crashes_total{instance="new"}', values: 0x18 1 1}
      - {series: 'eagerd_crashes_total{instance="old"}', values: 0 3x19}
      - {series: 'eagerd_crashes_total{instance="restarted"}', values: 3x18 0 0}
      - {series: 'eagerd_dropped_log_lines_total{instance="new"}', values: 0x18 9 9}
      - {series: 'eagerd_dropped_log_lines_total{instance="reloaded"}', values: 9x18 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EagerdCrashed", instance="new"}', value: 1}
          - {labels: '{alertname="EagerdLogLinesDropped", instance="new"}', value: 1}

  - name: states that last, and not those that are mended or have only just begun
    interval: 1m
    input_series:
      - {series: 'eagerd_alarm_open{instance="lasting", kind="reload"}', values: 1x10}
      - {series: 'eagerd_alarm_open{instance="mended", kind="reload"}', values: 1x8 0 0}
      - {series: 'eagerd_alarm_open{instance="other", kind="liveness"}', values: 1x10}
      - {series: 'eagerd_notifier_last_attempt_successful{instance="lasting"}', values: 0x10}
      - {series: 'eagerd_notifier_last_attempt_successful{instance="mended"}', values: 0x8 1 1}
      - {series: 'eagerd_certificate_expiry_timestamp_seconds{instance="lasting"}', values: 500000x10}
      - {series: 'eagerd_certificate_expiry_timestamp_seconds{instance="mended"}', values: 700000x10}
      - {series: 'eagerd_centre_connected{instance="lasting"}', values: 0x10}
      - {series: 'eagerd_centre_connected{instance="mended"}', values: 0x8 1 1}
      - {series: 'eagerd_alarm_open{instance="lasting", kind="centre-value"}', values: 1x10}
      - {series: 'eagerd_alarm_open{instance="begun", kind="centre-value"}', values: 0x9 1}
      - {series: 'eagerd_executor_stuck_handlers{instance="lasting"}', values: 2x10}
      - {series: 'eagerd_executor_stuck_handlers{instance="begun"}', values: 0x9 2}
      - {series: 'eagerd_executor_stuck_handlers{instance="reloaded"}', values: 2x8 0 0}
      - {series: 'eagerd_alarm_open{instance="reloaded", kind="stuck"}', values: 1x10}
      - {series: 'eagerd_executor_stalled{instance="lasting"}', values: 1x10}
      - {series: 'eagerd_executor_stalled{instance="begun"}', values: 0x9 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EagerdReloadFailed", instance="lasting"}', value: 1}
          - {labels: '{alertname="EagerdNotifierFailing", instance="lasting"}', value: 1}
          - {labels: '{alertname="EagerdCertificateExpiring", instance="lasting"}', value: 1}
          - {labels: '{alertname="EagerdCentreDown", instance="lasting"}', value: 1}
          - {labels: '{alertname="EagerdCentreValueRefused", instance="lasting"}', value: 1}
          - {labels: '{alertname="EagerdHandlersStuck", instance="lasting"}', value: 1}
          - {labels: '{alertname="EagerdHandlersStuck", instance="reloaded"}', value: 1}
          - {labels: '{alertname="EagerdStalled", instance="lasting"}', value: 1}

  - name: limits that are nearly reached, and not a spike or a queue of no size
    interval: 1m
    input_series:
      - {series: 'eagerd_open_connections{instance="full"}', values: 90x10}
      - {series: 'eagerd_max_connections{instance="full"}', values: 100x10}
      - {series: 'eagerd_open_connections{instance="easy"}', values: 70x10}
      - {series: 'eagerd_max_connections{instance="easy"}', values: 100x10}
      - {series: 'eagerd_executor_active{instance="full", executor="db"}', values: 10x8 0 10}
      - {series: 'eagerd_executor_max_threads{instance="full", executor="db"}', values: 10x10}
      - {series: 'eagerd_executor_active{instance="spike", executor="db"}', values: 1x8 10 10}
      - {series: 'eagerd_executor_max_threads{instance="spike", executor="db"}', values: 10x10}
      - {series: 'eagerd_executor_queued{instance="full"}', values: 40x10}
      - {series: 'eagerd_executor_max_queue_size{instance="full"}', values: 50x10}
      - {series: 'eagerd_executor_queued{instance="spike"}', values: 0x9 50}
      - {series: 'eagerd_executor_max_queue_size{instance="spike"}', values: 50x10}
      - {series: 'eagerd_executor_queued{instance="none"}', values: 1x10}
      - {series: 'eagerd_executor_max_queue_size{instance="none"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EagerdConnectionsNearLimit", instance="full"}', value: 1}
          - {labels: '{alertname="EagerdThreadsBusy", instance="full"}', value: 1}
          - {labels: '{alertname="EagerdQueueFilling", instance="full"}', value: 1}
    alert_rule_test:
      - alertname: EagerdThreadsBusy
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: full, executor: db, severity: warning}
            exp_annotations: {summary: db on full uses 100% of MaxThreads}

  - name: refusals and timeouts that go on, also through a reload, and never one burst
    interval: 1m
    input_series:
      - {series: 'eagerd_executor_rejected_total{instance="rejects"}', values: 0+9x7 4+9x2}
      - {series: 'eagerd_executor_expired_total{instance="rejects"}', values: 0x10}
      - {series: 'eagerd_executor_rejected_total{instance="expires"}', values: 0x10}
      - {series: 'eagerd_executor_expired_total{instance="expires"}', values: 0+9x10}
      - {series: 'eagerd_executor_rejected_total{instance="burst"}', values: 0x4 500x5}
      - {series: 'eagerd_executor_expired_total{instance="burst"}', values: 0x10}
      - {series: 'eagerd_executor_timed_out_total{instance="slow"}', values: 0+1x10}
      - {series: 'eagerd_executor_timed_out_total{instance="burst"}', values: 0x4 50x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EagerdRequestsRefused", instance="rejects"}', value: 1}
          - {labels: '{alertname="EagerdRequestsRefused", instance="expires"}', value: 1}
          - {labels: '{alertname="EagerdHandlersTimingOut", instance="slow"}', value: 1}
      - expr: count_over_time(ALERTS{instance="burst", alertstate="firing"}[10m])
        eval_time: 10m
        exp_samples: []

  - name: a large share of errors or of long waits, and not a small one or a quiet route
    interval: 1m
    input_series:
      - {series: 'eagerd_route_responses_total{instance="bad", class="2xx"}', values: 0+900x20}
      - {series: 'eagerd_route_responses_total{instance="bad", class="5xx"}', values: 0+100x20}
      - {series: 'eagerd_route_responses_total{instance="good", class="2xx"}', values: 0+990x20}
      - {series: 'eagerd_route_responses_total{instance="good", class="5xx"}', values: 0+10x20}
      - {series: 'eagerd_route_responses_total{instance="quiet", class="5xx"}', values: 0x14 1x5}
      - series: eagerd_executor_queue_wait_seconds_bucket{instance="bad", le="0.262144"}
        values: 0+900x20
      - series: eagerd_executor_queue_wait_seconds_bucket{instance="bad", le="1.048576"}
        values: 0+1000x20
      - series: eagerd_executor_queue_wait_seconds_bucket{instance="bad", le="+Inf"}
        values: 0+1000x20
      - series: eagerd_executor_queue_wait_seconds_bucket{instance="good", le="0.262144"}
        values: 0+995x20
      - series: eagerd_executor_queue_wait_seconds_bucket{instance="good", le="1.048576"}
        values: 0+1000x20
      - series: eagerd_executor_queue_wait_seconds_bucket{instance="good", le="+Inf"}
        values: 0+1000x20
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EagerdServerErrors", instance="bad"}', value: 1}
          - {labels: '{alertname="EagerdQueueWaitLong", instance="bad"}', value: 1}
      - expr: ALERTS{instance="quiet"}
        eval_time: 17m
        exp_samples: []
