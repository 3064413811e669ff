---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: atoll-webhook
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: atoll-webhook
      namespace: atoll-system
      path: /validate-multicluster-atoll-dev-v1alpha1-clustergateway
  failurePolicy: Fail
  matchConditions:
  - expression: '!(request.userInfo.username == ''system:serviceaccount:'' + request.namespace
      + '':atoll-member'' && object.metadata.name == ''active'')'
    name: not-the-controller
  - expression: oldObject == null || object.spec != oldObject.spec
    name: spec-changes
  name: clustergateway.multicluster.atoll.dev
  rules:
  - apiGroups:
    - multicluster.atoll.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clustergateways
  sideEffects: None
  timeoutSeconds: 5
