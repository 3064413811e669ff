apiVersion: apps/v1
kind: Deployment
metadata:
  name: atoll-member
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
      app.kubernetes.io/component: member
  template:
    metadata:
      labels:
        app.kubernetes.io/name: atoll
        app.kubernetes.io/component: member
    spec:
      serviceAccountName: atoll-member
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
                  app.kubernetes.io/component: member
      containers:
      - name: atoll
        image: atoll
        args:
        - member
        - --namespace=$(POD_NAMESPACE)
        - --replica-name=$(POD_NAME)
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8082
        - --webhook-bind-address=[::]:9443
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
        - name: webhook
          containerPort: 9443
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
        - name: scratch
          mountPath: /tmp
        - name: leader-token
          mountPath: /var/run/secrets/atoll.dev
          readOnly: true
      volumes:
      - name: scratch
        emptyDir: {}
      # It is sent only if the ClusterSet has spec.leader.projectedToken. This cluster's own API server refuses it.
      - name: leader-token
        projected:
          sources:
          - serviceAccountToken:
              path: token
              audience: leader.atoll.dev
              expirationSeconds: 3600
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: atoll-member
  namespace: atoll-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: member
