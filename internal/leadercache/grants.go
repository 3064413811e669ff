package leadercache

import (
	"cmp"
	"slices"
	"time"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// GrantOf returns what a member holds, given its MemberCluster and its gateway's ResourceImport. Either may be nil.
// The import stands in for a MemberCluster that was deleted, or whose leader is too old to write a grant.
func GrantOf(member *v1alpha1.MemberCluster, imported *v1alpha1.ResourceImport) v1alpha1.Grant {
	if member != nil && !member.Status.Grant.IsZero() {
		return member.Status.Grant
	}
	info := kube.OrNew(imported.Info())
	grant := v1alpha1.Grant{PodCIDRs: info.PodCIDRs}
	if len(info.Gateways) > 0 {
		grant = grant.WithGateway(info.Gateways[0])
	}
	return grant
}

// Grants returns, by cluster ID, what the leader has granted. It must not be changed.
func (c *Cache) Grants() map[string]v1alpha1.Grant {
	imports := map[string]*v1alpha1.ResourceImport{}
	grants := map[string]v1alpha1.Grant{}
	for _, imported := range c.Imports(ClusterInfos) {
		if id := imported.Spec.Clusters[0].ClusterID; imported.Name == names.ClusterInfoImport(id) {
			imports[id] = imported
			grants[id] = GrantOf(nil, imported)
		}
	}
	for _, member := range c.Members() {
		grants[member.Name] = GrantOf(member, imports[member.Name])
		if member.Status.State.Gone() {
			delete(grants, member.Name)
		}
	}
	return grants
}

// GrantedPodCIDRs returns, by cluster ID, the Pod CIDRs that the leader has granted. They must not be changed.
func (c *Cache) GrantedPodCIDRs() map[string][]string {
	granted := map[string][]string{}
	for id, grant := range c.Grants() {
		if len(grant.PodCIDRs) > 0 {
			granted[id] = grant.PodCIDRs
		}
	}
	return granted
}

// BySeniority sorts cluster IDs by when each member joined.
// One whose MemberCluster has gone missing is first: it is in the set already.
func (c *Cache) BySeniority(ids []string) []string {
	joinedAt := map[string]time.Time{}
	for _, member := range c.Members() {
		joinedAt[member.Name] = kube.OrNew(member.Status.JoinedAt).Time
	}
	return slices.SortedFunc(slices.Values(ids), func(a, b string) int {
		return cmp.Or(joinedAt[a].Compare(joinedAt[b]), cmp.Compare(a, b))
	})
}
