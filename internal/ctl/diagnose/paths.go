package diagnose

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Which path leads to each peer, and so which hops a Service has.

// peers are a member's ClusterInfoImports, by cluster ID.
type peers map[string]*v1alpha1.ClusterInfoImport

func (c *cluster) readPeers(ctx context.Context) (peers, error) {
	var imports v1alpha1.ClusterInfoImportList
	err := c.List(ctx, &imports, client.InNamespace(c.member.Namespace))
	all := peers{}
	for i := range imports.Items {
		all[imports.Items[i].Name] = &imports.Items[i]
	}
	return all, err
}

// pathTo is broken if the two members have no path.
func (c *cluster) pathTo(peer *v1alpha1.ClusterInfoImport) Finding {
	if err := firstBad(peer.Status.Conditions, v1alpha1.ConditionPathFound); err != nil {
		return failed(err)
	}
	path := status.PathTo(c.member, peer)
	if path == v1alpha1.PathNone {
		return broken("no path leads to %s: see `atollctl get clusterinfoimports`", peer.Name)
	}
	return fine("%s to %s", path, peer.Name)
}

// paths are the checks of the paths that a member has, or that a cluster will have once it joins.
func (in *installation) paths(ctx context.Context, others podCIDRsByCluster) []Finding {
	if in.member == nil {
		return in.prospects(ctx, others)
	}
	return []Finding{in.pathsToPeers(ctx).of("paths", in.context)}
}

// pathsToPeers is the check that a path leads to each peer, and that the proxies have their links.
func (in *installation) pathsToPeers(ctx context.Context) Finding {
	if err := firstBad(in.member.Status.Conditions, v1alpha1.ConditionTunnelPossible); err != nil {
		return failed(err)
	}
	all, err := in.readPeers(ctx)
	if err != nil {
		return failed(err)
	}
	var each []Finding
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if err := linkFault(all[id]); err != nil {
			each = append(each, failed(err))
		} else {
			each = append(each, in.pathTo(all[id]))
		}
	}
	return worst(each, fine("no peer has published one yet"))
}

var allLocal = fine("all endpoints are local")

// paths is the hop that tells by which path a member reaches each of the Service's clusters.
func (t *trace) paths(_ context.Context, m *member) Finding {
	switch {
	case m.imported == nil:
		return nothingImported
	case m.peersErr != nil:
		return failed(m.peersErr)
	}
	var each []Finding
	for _, id := range m.remoteSources() {
		switch {
		case m.peers[id] != nil:
			each = append(each, m.pathTo(m.peers[id]))
		case m.member.Offers(v1alpha1.PathTunnel):
			each = append(each, notVisible("%s has published none", id)) // The tunnel's hop says what to do.
		default:
			each = append(each, broken("%s has published no way to reach it: run `atollctl status` there", id))
		}
	}
	all := worst(each, allLocal)
	faults := m.leftOut(func(r routing.Reason) bool { return r == routing.NoPath })
	if len(faults) > 0 && all.State != Broken {
		return brokenBy(faults)
	}
	return all
}

// remoteSources returns the IDs of the peers from which the member imports the Service.
func (m *member) remoteSources() (ids []string) {
	for _, from := range kube.OrNew(m.imported).Clusters {
		if from.ClusterID != m.id {
			ids = append(ids, from.ClusterID)
		}
	}
	return ids
}

// callers returns the IDs of the peers that may call the member's own endpoints.
func (m *member) callers() []string {
	if m.export == nil {
		return nil
	}
	return slices.Collect(maps.Keys(m.peers))
}

func (m *member) proxiesTo(id string) bool {
	return status.PathTo(m.member, m.peers[id]) == v1alpha1.PathProxy
}

// mayTunnelTo is also true of a peer whose path is Direct or not known, since the tunnel's hop tells of those.
func (m *member) mayTunnelTo(id string) bool {
	return !m.proxiesTo(id) && status.PathTo(m.member, m.peers[id]) != v1alpha1.PathNone
}

// usesTunnel is false where a broken gateway could do the Service no harm.
func (m *member) usesTunnel() bool {
	others := slices.Concat(m.remoteSources(), m.callers())
	return m.member.Offers(v1alpha1.PathTunnel) && (len(others) == 0 || slices.ContainsFunc(others, m.mayTunnelTo))
}

// proxiedSources returns the IDs of the peers that the member calls through its proxies.
// Beside a tunnel, that is how it reaches the endpoints which no tunnel carries.
func (m *member) proxiedSources() (ids []string) {
	for _, from := range kube.OrNew(m.imported).Clusters {
		if from.Proxied || m.proxiesTo(from.ClusterID) {
			ids = append(ids, from.ClusterID)
		}
	}
	return ids
}

func (m *member) callsByProxy() bool {
	return len(m.proxiedSources()) > 0 || len(m.leftOut(isOfProxies)) > 0
}

func (m *member) servesByProxy() bool { return slices.ContainsFunc(m.callers(), m.proxiesTo) }
