apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: liac
  labels: { app.kubernetes.io/name: liac }
spec:
  # Change this here and apply with kustomize. `kubectl scale` does not update --shard.
  replicas: 3
  serviceName: liac
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: liac }
  template:
    metadata:
      labels: { app.kubernetes.io/name: liac }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8420"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: liac
          image: liac:0.1.0
          args:
            - run
            - --shard=$(SHARD_INDEX)/3
            - --config=/etc/liac/liac.toml
            - --output=/var/lib/liac
            - --listen=0.0.0.0:8420
          env:
            - name: SHARD_INDEX
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
          ports:
            - { name: http, containerPort: 8420 }
          # No CPU limit: throttling drops frames.
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: config, mountPath: /etc/liac, readOnly: true }
            - { name: credentials, mountPath: /run/credentials, readOnly: true }
            - { name: results, mountPath: /var/lib/liac }
            - { name: kernels, mountPath: /var/cache/liac }
            - { name: temporary, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: liac-config }
        - name: credentials
          secret: { secretName: liac-credentials, optional: true }
        - { name: kernels, emptyDir: {} }
        - { name: temporary, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: results }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
