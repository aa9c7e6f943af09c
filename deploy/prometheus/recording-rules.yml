groups:
  - name: liac-recording
    rules:
      - record: camera:liac_frames:rate5m
        expr: rate(liac_frames_total[5m])
      - record: camera:liac_frames_dropped:ratio_rate5m
        expr: |
          rate(liac_frames_dropped_total[5m])
          / (rate(liac_frames_dropped_total[5m]) + rate(liac_frames_total[5m]) > 0)
      - record: camera:liac_latency_seconds:p99_5m
        expr: histogram_quantile(0.99, rate(liac_latency_seconds_bucket[5m]))
      - record: line:liac_crossings:increase15m
        expr: increase(liac_crossings_total[15m])
