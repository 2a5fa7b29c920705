# Four copies of one load. Set the image, the URL and the tool, and when the job is done, run
#   for pod in $(kubectl get pods -l job-name=seatrial-load -o name); do kubectl logs "$pod" > "${pod#pod/}.json"; done
#   seatrial merge seatrial-load-*.json --require 'p99<100ms' --require 'errors<1%'
apiVersion: batch/v1
kind: Job
metadata:
  name: seatrial-load
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A copy that fails is not run again, and does not stop the others.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 900
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: load
          image: registry.example.com/seatrial:0.1.0
          args:
            - load
            - http://orders:8000/mcp
            - orders_search
            - email=user{{index}}@example.com
            - --rate=500
            - --duration=5m
            - --first-index=$(COPY)000000000
            - --format=json
          env:
            - name: COPY
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
          resources:
            # A limit on CPU would throttle it, and that would show as the server's latency.
            requests: {cpu: "1", memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
