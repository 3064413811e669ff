apiVersion: v1
kind: ConfigMap
metadata:
  name: atoll-dns
  namespace: atoll-system
data:
  # lameduck keeps a Pod that is going answering until every kube-proxy has forgotten it.
  Corefile: |
    clusterset.local:1053 {
        errors
        health :8080 {
            lameduck 5s
        }
        ready :8181
        kubernetes clusterset.local {
            multicluster clusterset.local
        }
        loadbalance
        reload
    }
---
apiVersion: v1
kind: Service
metadata:
  name: atoll-dns
  namespace: atoll-system
spec:
  selector:
    app.kubernetes.io/name: atoll
    app.kubernetes.io/component: dns
  ports:
  - name: dns
    port: 53
    protocol: UDP
    targetPort: dns
  - name: dns-tcp
    port: 53
    protocol: TCP
    targetPort: dns-tcp
