# kubernetes.yaml on SGX nodes. That file lists what to make first, and explains the other settings.
# The image is the Dockerfile's stage `sgx`. The cluster needs Intel's SGX device plugin with its
# webhook, and AESM on each node.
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
      # Intel's webhook then mounts AESM's socket from the node.
      annotations: { sgx.intel.com/quote-provider: aesmd }
    spec:
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        # The group of the device on your nodes: stat -c %g /dev/sgx_enclave
        supplementalGroups: [108]
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: circlegame }
      containers:
        - name: serve
          image: registry.example/circlegame-sgx:0.1.0
          env:
            - { name: CIRCLEGAME_FILE, value: /dictionary/dictionary.cgd }
            - { name: CIRCLEGAME_PROVIDER, value: /providers }
            - { name: CIRCLEGAME_TOKEN_FILE, value: /tokens/tokens }
            - { name: CIRCLEGAME_WORKERS, value: "1" }
            - { name: CIRCLEGAME_BACKEND, value: sgx }
            # With no CIRCLEGAME_PCCS, the collateral comes from Intel.
          ports:
            - { name: http, containerPort: 7878 }
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          # The enclave memory is for all workers: each has its heap, and about 4 MiB more. For that limit,
          # Intel's webhook adds the device.
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 2Gi, sgx.intel.com/epc: 72Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: dictionary, mountPath: /dictionary, readOnly: true }
            - { name: providers, mountPath: /providers, readOnly: true }
            - { name: tokens, mountPath: /tokens, readOnly: true }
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
