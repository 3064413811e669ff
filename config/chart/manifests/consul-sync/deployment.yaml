apiVersion: apps/v1
kind: Deployment
metadata:
  name: atoll-consul-sync
  namespace: atoll-leader
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: consul-sync
  template:
    metadata:
      labels:
        app.kubernetes.io/name: atoll
        app.kubernetes.io/component: consul-sync
    spec:
      serviceAccountName: atoll-consul-sync
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: atoll
                  app.kubernetes.io/component: consul-sync
      containers:
      - name: atoll
        image: atoll
        args:
        - consul-sync
        - --namespace=$(POD_NAMESPACE)
        - --replica-name=$(POD_NAME)
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8082
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: probes
          containerPort: 8081
          protocol: TCP
        - name: metrics
          containerPort: 8082
          protocol: TCP
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 2
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: consul
          mountPath: /etc/consul
          readOnly: true
      volumes:
      # For the files that CONSUL_HTTP_TOKEN_FILE, CONSUL_CACERT and the like name.
      - name: consul
        secret:
          secretName: atoll-consul
          optional: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: atoll-consul-sync
  namespace: atoll-leader
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: consul-sync
