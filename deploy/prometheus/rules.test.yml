# Run with: promtool test rules rules.test.yml
rule_files:
  - recording-rules.yml
  - alert-rules.yml
evaluation_interval: 1m

tests:
  - name: service down
    interval: 1m
    input_series:
      - { series: 'up{job="liac", instance="box"}', values: "1 1 0x5" }
      - { series: 'up{job="liac", instance="restarted"}', values: "1 1 1 1 0 1 1" }
    alert_rule_test:
      - { alertname: LiacServiceDown, eval_time: 3m }
      - alertname: LiacServiceDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { job: liac, instance: box, severity: critical }
            exp_annotations: { summary: liac at box does not answer }

  - name: a long outage and repeated short ones
    interval: 1m
    input_series:
      - { series: 'liac_camera_up{camera="down"}', values: "1 0x30" }
      - { series: 'liac_frames_total{camera="down"}', values: "900x31" }
      - { series: 'liac_camera_up{camera="unstable"}', values: "1 0 1 0 1 0 1x20" }
    alert_rule_test:
      - { alertname: LiacCameraDown, eval_time: 2m }
      - { alertname: LiacLowFrameRate, eval_time: 20m }
      - alertname: LiacCameraDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { camera: down, severity: critical }
            exp_annotations: { summary: Camera down delivers no frames }
      - alertname: LiacCameraReconnecting
        eval_time: 10m
        exp_alerts:
          - exp_labels: { camera: unstable, severity: warning }
            exp_annotations: { summary: Camera unstable disconnects repeatedly }

  - name: low frame rate
    interval: 1m
    input_series:
      - { series: 'liac_frames_total{camera="slow"}', values: "0+1800x60 108300+300x30" }
      - { series: 'liac_frames_total{camera="night"}', values: "0+1800x60 108900+900x30" }
      - { series: 'liac_frames_total{camera="stalled"}', values: "0x90" }
      - { series: 'liac_camera_up{camera="slow"}', values: "1x90" }
      - { series: 'liac_camera_up{camera="night"}', values: "1x90" }
      - { series: 'liac_camera_up{camera="stalled"}', values: "1x90" }
    alert_rule_test:
      - { alertname: LiacLowFrameRate, eval_time: 9m }
      - alertname: LiacLowFrameRate
        eval_time: 80m
        exp_alerts:
          - exp_labels: { camera: slow, severity: warning }
            exp_annotations: { summary: Camera slow is analyzed at 5 frames per second }
          - exp_labels: { camera: stalled, severity: warning }
            exp_annotations: { summary: Camera stalled is analyzed at 0 frames per second }

  - name: overload
    interval: 1m
    input_series:
      - { series: 'liac_frames_total{camera="busy"}', values: "0+810x30" }
      - { series: 'liac_frames_dropped_total{camera="busy"}', values: "0+90x30" }
      - { series: 'liac_latency_seconds_bucket{camera="busy", le="0.5"}', values: "0x30" }
      - { series: 'liac_latency_seconds_bucket{camera="busy", le="1.0"}', values: "0+810x30" }
      - { series: 'liac_latency_seconds_bucket{camera="busy", le="+Inf"}', values: "0+810x30" }
      - { series: 'liac_frames_total{camera="healthy"}', values: "0+899x30" }
      - { series: 'liac_frames_dropped_total{camera="healthy"}', values: "0+1x30" }
      - { series: 'liac_latency_seconds_bucket{camera="healthy", le="0.5"}', values: "0+899x30" }
      - { series: 'liac_latency_seconds_bucket{camera="healthy", le="+Inf"}', values: "0+899x30" }
    alert_rule_test:
      - { alertname: LiacFramesDropped, eval_time: 9m }
      - { alertname: LiacHighLatency, eval_time: 9m }
      - alertname: LiacFramesDropped
        eval_time: 15m
        exp_alerts:
          - exp_labels: { camera: busy, severity: warning }
            exp_annotations: { summary: Camera busy drops 10% of its frames }
      - alertname: LiacHighLatency
        eval_time: 15m
        exp_alerts:
          - exp_labels: { camera: busy, severity: warning }
            exp_annotations: { summary: Camera busy has a p99 latency of 995ms }

  - name: restarts
    interval: 1m
    input_series:
      - { series: 'liac_stage_restarts_total{camera="gate", stage="fusion"}', values: "0x30 1 2 3x40" }
      - { series: 'liac_stage_restarts_total{camera="gate", stage="ingest"}', values: "0x30 1 2x41" }
    alert_rule_test:
      - { alertname: LiacStageRestarting, eval_time: 70m }
      - alertname: LiacStageRestarting
        eval_time: 35m
        exp_alerts:
          - exp_labels: { camera: gate, stage: fusion, severity: warning }
            exp_annotations: { summary: Stage fusion of camera gate restarts repeatedly }

  - name: storage
    interval: 1m
    input_series:
      - { series: 'liac_storage_errors_total{instance="box"}', values: "0x9 1x70" }
      - { series: 'liac_storage_bytes{instance="box"}', values: "13000000000x70" }
      - { series: 'liac_storage_bytes{instance="pruned"}', values: "10000000000x70" }
    alert_rule_test:
      - { alertname: LiacStorageErrors, eval_time: 20m }
      - { alertname: LiacStorageAboveLimit, eval_time: 50m }
      - alertname: LiacStorageErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: { instance: box, severity: critical }
            exp_annotations: { summary: liac at box cannot write its results }
      - alertname: LiacStorageAboveLimit
        eval_time: 65m
        exp_alerts:
          - exp_labels: { instance: box, severity: warning }
            exp_annotations: { summary: "liac at box stores 13GB, more than retention allows" }

  - name: crossings per 15 minutes
    interval: 1m
    input_series:
      - { series: 'liac_crossings_total{camera="gate", line="entry", direction="forward"}', values: "0+4x30" }
    promql_expr_test:
      - expr: round(line:liac_crossings:increase15m)
        eval_time: 20m
        exp_samples:
          - { labels: '{camera="gate", line="entry", direction="forward"}', value: 60 }
