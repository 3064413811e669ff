# Each Pod answers with its name. The Service is headless.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue, namespace: shop}
spec:
  replicas: 2
  serviceName: queue
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: queue}
  template:
    metadata:
      labels: {app: queue}
    spec:
      containers:
      - name: queue
        image: localhost/tools:lab
        command: [sh, -c, 'exec shop serve "$(hostname).CLUSTER"']
---
apiVersion: v1
kind: Service
metadata: {name: queue, namespace: shop}
spec:
  clusterIP: None
  selector: {app: queue}
  ports:
  - {name: http, port: 8080}
---
apiVersion: multicluster.x-k8s.io/v1beta1
kind: ServiceExport
metadata: {name: queue, namespace: shop}
