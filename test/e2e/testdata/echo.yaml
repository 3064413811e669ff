apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
# A Pod to call from, and a Service that only this member exports. Its Node is never turned off alone.
apiVersion: v1
kind: Pod
metadata:
  name: tools
  namespace: shop
  labels: {app: tools}
spec:
  nodeName: CLUSTER-1
  containers:
  - name: tools
    image: localhost/tools:lab
    command:
    - sh
    - -c
    - |
      shop serve CLUSTER &
      shop echo 7 &
      socat -t 10 TCP6-LISTEN:9,fork,ipv6only=0 'EXEC:wc -c' &
      exec iperf3 --server
---
apiVersion: v1
kind: Service
metadata: {name: echo-CLUSTER, namespace: shop}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {app: tools}
  ports:
  - {name: http, port: 80, targetPort: 8080}
  - {name: echo, port: 7}
  - {name: count, port: 9} # It answers with the number of bytes, once the client has sent all.
  - {name: bulk, port: 5201}
  - {name: datagrams, port: 8080, protocol: UDP}
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata: {name: echo-CLUSTER, namespace: shop}
