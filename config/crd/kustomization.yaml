apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- multicluster.atoll.dev_clustergateways.yaml
- multicluster.atoll.dev_clusterinfoimports.yaml
- multicluster.atoll.dev_clustersets.yaml
- multicluster.atoll.dev_leasedendpoints.yaml
- multicluster.atoll.dev_memberclusters.yaml
- multicluster.atoll.dev_resourceexports.yaml
- multicluster.atoll.dev_resourceimports.yaml
