apiVersion: v1
kind: Service
metadata:
  name: atoll-registry
  namespace: atoll-system
spec:
  selector:
    app.kubernetes.io/name: atoll
    app.kubernetes.io/component: registry
  ports:
  - name: https
    port: 443
    protocol: TCP
    targetPort: https
