# Both containers listen from the start. Only their probes tell them apart.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: peer
        image: localhost/tools:lab
        command: [shop, hold, "7000"]
        env: &uid
        - name: POD_UID
          valueFrom: {fieldRef: {fieldPath: metadata.uid}}
        ports: [{name: peer, containerPort: 7000}]
        readinessProbe: {tcpSocket: {port: peer}, periodSeconds: 1}
      - name: client
        image: localhost/tools:lab
        command: [shop, hold, "9042"]
        env: *uid
        ports: [{name: client, containerPort: 9042}]
        readinessProbe: {tcpSocket: {port: client}, periodSeconds: 1, initialDelaySeconds: 6}
---
apiVersion: v1
kind: Service
metadata:
  name: db
  namespace: shop
  annotations: {atoll.dev/pod-selector: app=db}
spec:
  ports:
  - {name: peer, port: 7000, targetPort: peer}
  - {name: client, port: 9042}
