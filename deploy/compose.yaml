# liac with Prometheus and Grafana. Put the config in config/liac.toml and passwords in credentials/.
# The ports are published on loopback only; remove "127.0.0.1:" to open one to the network.
name: liac

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # Rotates its files.

services:
  liac:
    <<: *service
    image: liac
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    read_only: true
    stop_grace_period: 60s
    ports: ["127.0.0.1:8420:8420"]
    tmpfs: [/tmp]
    volumes:
      - ./config:/etc/liac # A writable directory, because the console's editor replaces the file.
      - ./credentials:/run/credentials:ro
      - results:/var/lib/liac
      - kernels:/var/cache/liac

  prometheus:
    <<: *service
    image: prom/prometheus:${PROMETHEUS_VERSION:-latest}
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=2GB
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:${GRAFANA_VERSION:-latest}
    depends_on: [prometheus]
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/liac.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  results:
  kernels:
  prometheus:
  grafana:
