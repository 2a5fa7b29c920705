# Two shards of the monitor. Set the image and the servers, and first run
#   kubectl create secret generic seatrial --from-literal=SLACK_URL=https://hooks.slack.com/…
apiVersion: v1
kind: ConfigMap
metadata:
  name: seatrial
data:
  # Edits are taken without a restart. A seatrial.lock and suites can go here too.
  seatrial.yaml: |
    servers:
      orders:
        url: http://orders:8000/mcp
    alerts:
      webhook: ${SLACK_URL}
---
apiVersion: v1
kind: Service
metadata:
  name: seatrial
  labels: {app.kubernetes.io/name: seatrial}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: seatrial}
  ports:
    - {name: http, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: seatrial
spec:
  serviceName: seatrial
  # Keep it equal to the number after the slash in --shard.
  replicas: 2
  ordinals: {start: 1}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: seatrial}
  template:
    metadata:
      labels: {app.kubernetes.io/name: seatrial}
      # alerts.yml expects the job `seatrial`. Relabel to that, or change the name there.
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: monitor
          image: registry.example.com/seatrial:0.1.0
          args:
            - monitor
            - --config=/etc/seatrial/seatrial.yaml
            - --db=/var/lib/seatrial/seatrial.db
            - --shard=$(SHARD)/2
            - --listen=0.0.0.0:9464
            - --allow-host=seatrial-*.seatrial
          env:
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          envFrom:
            - secretRef: {name: seatrial}
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/seatrial, readOnly: true}
            - {name: history, mountPath: /var/lib/seatrial}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: seatrial}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: history}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
