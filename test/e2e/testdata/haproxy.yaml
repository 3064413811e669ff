# One side of the proxy's baseline: "calling" in west, or "serving" in east. Like the proxy, each has two replicas,
# and both show a certificate over TLS 1.3. The serving side stands behind the same load balancer.
apiVersion: v1
kind: ConfigMap
metadata: {name: haproxy, namespace: shop}
data:
  common.cfg: |
    global
      maxconn 4096
      ssl-default-bind-options ssl-min-ver TLSv1.3
      ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
    defaults
      mode tcp
      timeout connect 5s
      timeout client 1m
      timeout server 1m
  calling.cfg: |
    listen echo
      bind :7
      server east BALANCER:7 ssl crt /tls/both.pem ca-file /tls/both.pem verify required
    listen bulk
      bind :5201
      server east BALANCER:5201 ssl crt /tls/both.pem ca-file /tls/both.pem verify required
  serving.cfg: |
    listen echo
      bind :7 ssl crt /tls/both.pem ca-file /tls/both.pem verify required
      server tools BACKEND:7
    listen bulk
      bind :5201 ssl crt /tls/both.pem ca-file /tls/both.pem verify required
      server tools BACKEND:5201
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: haproxy, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: haproxy}
  template:
    metadata:
      labels: {app: haproxy}
    spec:
      terminationGracePeriodSeconds: 1
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: haproxy}
      containers:
      - name: haproxy
        image: localhost/tools:lab
        command: [haproxy, -f, /config/common.cfg, -f, /config/SIDE.cfg]
        volumeMounts:
        - {name: config, mountPath: /config}
        - {name: tls, mountPath: /tls}
      volumes:
      - {name: config, configMap: {name: haproxy}}
      - {name: tls, secret: {secretName: haproxy}}
---
apiVersion: v1
kind: Service
metadata: {name: haproxy, namespace: shop}
spec:
  type: TYPE
  selector: {app: haproxy}
  ports:
  - {name: echo, port: 7}
  - {name: bulk, port: 5201}
