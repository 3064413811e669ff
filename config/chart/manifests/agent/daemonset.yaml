apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: atoll-agent
  namespace: atoll-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: atoll
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: atoll
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: atoll-agent
      hostNetwork: true
      dnsPolicy: Default
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      securityContext:
        # Kubernetes gives added capabilities to no other user.
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: atoll
        image: atoll
        args:
        - agent
        - --namespace=$(POD_NAMESPACE)
        - --node-name=$(NODE_NAME)
        - --daemonset=atoll-agent
        - --health-probe-bind-address=127.0.0.1:4873
        - --metrics-bind-address=:4874
        ports:
        - name: metrics
          containerPort: 4874
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        livenessProbe:
          httpGet:
            host: 127.0.0.1
            path: /healthz
            port: 4873
          timeoutSeconds: 5
        readinessProbe:
          httpGet:
            host: 127.0.0.1
            path: /readyz
            port: 4873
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
            add: [NET_ADMIN, NET_RAW]
        volumeMounts:
        - name: state
          mountPath: /var/lib/atoll
        - name: sockets
          mountPath: /var/run/wireguard
        - name: tun
          mountPath: /dev/net/tun
      volumes:
      - name: state
        hostPath:
          path: /var/lib/atoll
          type: DirectoryOrCreate
      - name: sockets
        emptyDir: {}
      - name: tun
        hostPath:
          path: /dev/net/tun
          type: CharDevice
