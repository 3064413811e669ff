# Peers dial this. While it has no external address, the member is outbound only.
apiVersion: v1
kind: Service
metadata:
  name: atoll-proxy
  namespace: atoll-system
spec:
  type: LoadBalancer
  selector:
    app.kubernetes.io/name: atoll
    app.kubernetes.io/component: proxy
  ports:
  - name: link
    port: 4873
    protocol: TCP
    targetPort: link
