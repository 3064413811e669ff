apiVersion: apps/v1
kind: Deployment
metadata:
  name: atoll-proxy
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
      app.kubernetes.io/component: proxy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: atoll
        app.kubernetes.io/component: proxy
    spec:
      serviceAccountName: atoll-proxy
      # A little more than --drain-timeout.
      terminationGracePeriodSeconds: 60
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # Unlike anti-affinity, this does not count the Pods that a rollout is about to replace.
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: atoll
            app.kubernetes.io/component: proxy
      containers:
      - name: atoll
        image: atoll
        args:
        - proxy
        - --namespace=$(POD_NAMESPACE)
        - --replica-name=$(POD_NAME)
        - --pod-uid=$(POD_UID)
        - --pod-ips=$(POD_IPS)
        - --bind-address=[::]:4873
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
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        - name: POD_IPS
          valueFrom:
            fieldRef:
              fieldPath: status.podIPs
        ports:
        - name: link
          containerPort: 4873
          protocol: TCP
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
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: atoll-proxy
  namespace: atoll-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: proxy
