apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop, labels: {part: workload}}
spec:
  replicas: 2
  selector:
    matchLabels: {app: cart}
  template:
    metadata:
      labels: {app: cart}
    spec:
      containers:
      - name: cart
        image: localhost/tools:lab
        command: [shop, serve, CLUSTER]
        readinessProbe:
          httpGet: {port: 8080}
          periodSeconds: 1
          timeoutSeconds: 3
        # As within one cluster, a Pod must outlast the news of its end.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec:
  ipFamilyPolicy: RequireDualStack
  selector: {app: cart}
  ports:
  - {name: http, port: 80, targetPort: 8080}
