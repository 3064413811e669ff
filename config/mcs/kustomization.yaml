# The CRDs of sigs.k8s.io/mcs-api, which `make generate` takes from that module. Others may use them too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- multicluster.x-k8s.io_serviceexports.yaml
- multicluster.x-k8s.io_serviceimports.yaml
