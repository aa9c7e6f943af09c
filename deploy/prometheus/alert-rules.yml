groups:
  - name: liac-alerts
    rules:
      - alert: LiacServiceDown
        expr: up{job="liac"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "liac at {{ $labels.instance }} does not answer"

      - alert: LiacCameraDown
        expr: liac_camera_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Camera {{ $labels.camera }} delivers no frames"

      - alert: LiacCameraReconnecting
        # Outages that are each too short for LiacCameraDown. One long outage changes the gauge only twice.
        expr: changes(liac_camera_up[30m]) >= 6
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} disconnects repeatedly"

      - alert: LiacLowFrameRate
        # Relative to the camera's own median. Many cameras halve their rate at night, hence less than 0.5.
        expr: |
          (
            camera:liac_frames:rate5m < 0.4 * quantile_over_time(0.5, camera:liac_frames:rate5m[1d])
            or camera:liac_frames:rate5m < 1
          )
          and liac_camera_up == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} is analyzed at {{ $value | humanize }} frames per second"

      - alert: LiacHighLatency
        expr: camera:liac_latency_seconds:p99_5m > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} has a p99 latency of {{ $value | humanizeDuration }}"

      - alert: LiacFramesDropped
        expr: camera:liac_frames_dropped:ratio_rate5m > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} drops {{ $value | humanizePercentage }} of its frames"

      - alert: LiacStageRestarting
        expr: increase(liac_stage_restarts_total[30m]) > 2.5
        labels: { severity: warning }
        annotations:
          summary: "Stage {{ $labels.stage }} of camera {{ $labels.camera }} restarts repeatedly"

      - alert: LiacStorageErrors
        expr: increase(liac_storage_errors_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "liac at {{ $labels.instance }} cannot write its results"

      - alert: LiacStorageAboveLimit
        # 1.2 times the default of retention.max_size_gb. Change the two together.
        expr: liac_storage_bytes > 12e9
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "liac at {{ $labels.instance }} stores {{ $value | humanize }}B, more than retention allows"
