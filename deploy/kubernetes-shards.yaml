# Two shards with two replicas each, for `build --output dictionary.cgd --shards 2`. Clients name both
# Services. kubernetes.yaml lists what to make first, and explains the settings of the pods.
# For more shards, copy the second Deployment and its Service, and change the 2 in CIRCLEGAME_FILE.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: circlegame-shard-0 }
    spec:
      replicas: 2
      strategy:
        rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
      selector:
        matchLabels: &shard-0 { app.kubernetes.io/name: circlegame-shards, shard: "0" }
      template:
        metadata: { labels: *shard-0 }
        spec: &pod
          terminationGracePeriodSeconds: 35
          automountServiceAccountToken: false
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
              matchLabelKeys: [shard]
              labelSelector:
                matchLabels: { app.kubernetes.io/name: circlegame-shards }
          containers:
            - name: serve
              image: registry.example/circlegame:0.1.0
              env:
                - { name: SHARD, valueFrom: { fieldRef: { fieldPath: "metadata.labels['shard']" } } }
                - { name: CIRCLEGAME_FILE, value: /dictionary/dictionary.$(SHARD)-of-2.cgd }
                - { name: CIRCLEGAME_PROVIDER, value: /providers }
                - { name: CIRCLEGAME_TOKEN_FILE, value: /tokens/tokens }
                - { name: CIRCLEGAME_WORKERS, value: "1" }
                - { name: CIRCLEGAME_BACKEND, value: sim }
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
  - apiVersion: v1
    kind: Service
    metadata: { name: circlegame-shard-0 }
    spec:
      selector: *shard-0
      ports:
        - { name: http, port: 7878, targetPort: http }

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: circlegame-shard-1 }
    spec:
      replicas: 2
      strategy:
        rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
      selector:
        matchLabels: &shard-1 { app.kubernetes.io/name: circlegame-shards, shard: "1" }
      template:
        metadata: { labels: *shard-1 }
        spec: *pod
  - apiVersion: v1
    kind: Service
    metadata: { name: circlegame-shard-1 }
    spec:
      selector: *shard-1
      ports:
        - { name: http, port: 7878, targetPort: http }

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: circlegame-shards }
    spec:
      maxUnavailable: 1
      selector:
        matchLabels: { app.kubernetes.io/name: circlegame-shards }
