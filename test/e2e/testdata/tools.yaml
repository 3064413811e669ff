# A Pod to measure from and to, on a Node that is no gateway.
apiVersion: v1
kind: Pod
metadata:
  name: tools
  namespace: shop
  labels: {app: tools}
spec:
  nodeName: CLUSTER-1
  containers:
  - {name: tools, image: "localhost/tools:lab", command: [sh, -c, "shop serve tools & exec iperf3 --server"]}
---
apiVersion: v1
kind: Service
metadata: {name: bulk-CLUSTER, namespace: shop}
spec:
  ipFamilyPolicy: RequireDualStack
  selector: {app: tools}
  ports:
  - {name: bulk, port: 5201}
  - {name: echo, port: 8080, protocol: UDP}
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata: {name: bulk-CLUSTER, namespace: shop}
