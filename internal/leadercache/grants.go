package leadercache

// GrantedPodCIDRs returns, by cluster ID, the Pod CIDRs that the leader has granted. They must not be changed.
func (c *Cache) GrantedPodCIDRs() map[string][]string {
	granted := map[string][]string{}
	for _, imported := range c.Imports(ClusterInfos) {
		if info := imported.Spec.ClusterInfo; info != nil {
			granted[imported.Spec.Clusters[0].ClusterID] = info.PodCIDRs
		}
	}
	return granted
}
