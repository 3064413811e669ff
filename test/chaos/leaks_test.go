//go:build slow

package chaos

import (
	"context"
	"encoding/json"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
)

// addressOrRange finds IPv4 addresses and CIDRs in any text.
var addressOrRange = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+(/\d+)?`)

// checkLeaks is oracle 7. It looks at every field of what a cluster or Consul has. It is called with the lock held.
func (r *run) checkLeaks(where, name string, value any) {
	if !r.proxied {
		return
	}
	text, _ := json.Marshal(value) // It was decoded from JSON.
	for _, address := range addressOrRange.FindAllString(string(text), -1) {
		owner := r.ownerOf(address)
		// The faulty member writes the unused address itself.
		if owner != "" && owner != where && address != r.Cluster(owner).PodIP(unusedPod) {
			r.violatef(7, "%s has the address %s of %s, in the %T %s", where, address, owner, value, name)
		}
	}
}

// watchLeader feeds oracle 7. It is called again for a leader that was rebuilt, which needs another client.
func (r *run) watchLeader(ctx context.Context) {
	ctx, r.stopWatchingLeader = context.WithCancel(ctx)
	if !r.proxied {
		return
	}
	for _, list := range []client.ObjectList{
		&v1alpha1.ResourceExportList{}, &v1alpha1.ResourceImportList{},
		&v1alpha1.MemberClusterList{}, &v1alpha1.ClusterSetList{}, &corev1.EventList{},
	} {
		go follow(ctx, r, sandbox.LeaderName, r.Leader.Client, list, new(map[client.ObjectKey]client.Object))
	}
}
