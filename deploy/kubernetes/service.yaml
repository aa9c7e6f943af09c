# Headless: each shard has its own results and metrics, at liac-I.liac:8420.
apiVersion: v1
kind: Service
metadata:
  name: liac
  labels: { app.kubernetes.io/name: liac }
spec:
  clusterIP: None
  publishNotReadyAddresses: true # Lets Prometheus see that a shard is down.
  selector: { app.kubernetes.io/name: liac }
  ports:
    - { name: http, port: 8420, targetPort: http }
