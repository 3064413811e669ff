# The controller fills this Secret with the webhook's certificate.
apiVersion: v1
kind: Secret
metadata:
  name: atoll-webhook
  namespace: atoll-system
---
apiVersion: v1
kind: Service
metadata:
  name: atoll-webhook
  namespace: atoll-system
spec:
  selector:
    app.kubernetes.io/name: atoll
    app.kubernetes.io/component: member
  ports:
  - name: https
    port: 443
    protocol: TCP
    targetPort: webhook
