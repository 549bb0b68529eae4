# Two replicas of `circlegame serve` behind a Service. Before you apply this, name your image, and
# make the three things that it mounts:
#   a claim `circlegame-dictionary`, which many nodes can read, with the file `dictionary.cgd`
#   kubectl create configmap circlegame-providers --from-file=NAME.pub
#   kubectl create secret generic circlegame-tokens --from-file=tokens
apiVersion: apps/v1
kind: Deployment
metadata:
  name: circlegame
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: circlegame }
  template:
    metadata:
      labels: { app.kubernetes.io/name: circlegame }
    spec:
      # Above the pause of `preStop` and `serve --drain-timeout` together.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      # Or a Service would set CIRCLEGAME_* variables, which the server reads as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: circlegame }
      containers:
        - name: serve
          image: registry.example/circlegame:0.1.0
          env:
            - { name: CIRCLEGAME_FILE, value: /dictionary/dictionary.cgd }
            - { name: CIRCLEGAME_PROVIDER, value: /providers }
            - { name: CIRCLEGAME_TOKEN_FILE, value: /tokens/tokens }
            - { name: CIRCLEGAME_WORKERS, value: "1" }
            # It protects nothing. kubernetes-sgx.yaml has a back end that does.
            - { name: CIRCLEGAME_BACKEND, value: sim }
          ports:
            - { name: http, containerPort: 7878 }
          # The signal comes as the endpoint is removed, and an idle server would be gone before that.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          # It passes during the first load, and fails once every worker hangs for good.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          # A core for each worker and one for the network. The sim back end keeps within the limit.
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: dictionary, mountPath: /dictionary, readOnly: true }
            - { name: providers, mountPath: /providers, readOnly: true }
            - { name: tokens, mountPath: /tokens, readOnly: true }
            # For the server's own copy of a resident dictionary.
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: scratch
          emptyDir: {}
        - name: dictionary
          persistentVolumeClaim: { claimName: circlegame-dictionary, readOnly: true }
        - name: providers
          configMap: { name: circlegame-providers }
        - name: tokens
          secret: { secretName: circlegame-tokens }
---
apiVersion: v1
kind: Service
metadata:
  name: circlegame
spec:
  selector: { app.kubernetes.io/name: circlegame }
  ports:
    - { name: http, port: 7878, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: circlegame
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: circlegame }
