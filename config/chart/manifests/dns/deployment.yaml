apiVersion: apps/v1
kind: Deployment
metadata:
  name: atoll-dns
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
      app.kubernetes.io/component: dns
  template:
    metadata:
      labels:
        app.kubernetes.io/name: atoll
        app.kubernetes.io/component: dns
    spec:
      serviceAccountName: atoll-dns
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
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
                  app.kubernetes.io/component: dns
      # The cluster's own DNS forwards to these Pods, so they must not need it.
      dnsPolicy: Default
      containers:
      - name: coredns
        image: coredns/coredns:1.14.7
        args: [-conf, /etc/coredns/Corefile]
        ports:
        - name: dns
          containerPort: 1053
          protocol: UDP
        - name: dns-tcp
          containerPort: 1053
          protocol: TCP
        livenessProbe:
          httpGet:
            path: /health
            port: 8080
          initialDelaySeconds: 30
        readinessProbe:
          httpGet:
            path: /ready
            port: 8181
          periodSeconds: 2
        resources:
          requests:
            cpu: 50m
            memory: 70Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
            # CoreDNS's image sets it on the binary, which does not start without it.
            add: [NET_BIND_SERVICE]
        volumeMounts:
        - name: config
          mountPath: /etc/coredns
          readOnly: true
      volumes:
      - name: config
        configMap:
          name: atoll-dns
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: atoll-dns
  namespace: atoll-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: dns
