apiVersion: apps/v1
kind: Deployment
metadata:
  name: atoll-registry
  namespace: atoll-system
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: registry
  template:
    metadata:
      labels:
        app.kubernetes.io/name: atoll
        app.kubernetes.io/component: registry
    spec:
      serviceAccountName: atoll-registry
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
                  app.kubernetes.io/component: registry
      containers:
      - name: atoll
        image: atoll
        args:
        - registry
        - --bind-address=:8443
        - --cert-dir=/certificate
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8082
        ports:
        - name: probes
          containerPort: 8081
          protocol: TCP
        - name: metrics
          containerPort: 8082
          protocol: TCP
        - name: https
          containerPort: 8443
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
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: certificate
          mountPath: /certificate
          readOnly: true
      volumes:
      - name: certificate
        secret:
          secretName: atoll-registry-tls
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: atoll-registry
  namespace: atoll-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: registry
