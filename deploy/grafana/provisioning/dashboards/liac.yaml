apiVersion: 1
providers:
  - name: liac
    type: file
    options:
      path: /etc/grafana/dashboards
