package ctl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/tunnelstatus"
)

var (
	onLeader = []manifests.Role{manifests.Leader}
	onMember = []manifests.Role{manifests.Member}
	onBoth   = []manifests.Role{manifests.Leader, manifests.Member}
)

var clusterSets = listing[*v1alpha1.ClusterSet]{
	names:   []string{"clusterset", "clustersets", "cset"},
	short:   "List the sets that this cluster leads or is a member of",
	roles:   onBoth,
	newList: func() client.ObjectList { return &v1alpha1.ClusterSetList{} },
	headers: []string{"Role", "Cluster", "Ready", "Leader+", "Lease+"},
	row: func(s *v1alpha1.ClusterSet) []string {
		if s.IsMember() {
			return []string{
				string(manifests.Member),
				s.Spec.ClusterID,
				conditionCell(s.Status.Conditions, v1alpha1.ConditionConnected),
				s.Spec.Leader.Server,
				s.Status.Lease().String(),
			}
		}
		return []string{
			string(manifests.Leader),
			s.Spec.ClusterID,
			conditionCell(s.Status.Conditions, v1alpha1.ConditionReady),
			"",
			s.Spec.Lease().String(),
		}
	},
}

var members = listing[*v1alpha1.MemberCluster]{
	names:   []string{"members", "member", "memberclusters", "membercluster"},
	short:   "On the leader, list the members",
	roles:   onLeader,
	newList: func() client.ObjectList { return &v1alpha1.MemberClusterList{} },
	headers: []string{"State", "Drained", "Since", "Namespaces+", "Refused+", "Paths", "Proxy+"},
	row: func(m *v1alpha1.MemberCluster) []string {
		return []string{
			string(m.Status.State),
			strconv.FormatBool(m.Spec.Drained),
			age(m.Status.Since),
			cmp.Or(few(m.Spec.Namespaces), "<all>"),
			kube.OrNew(m.Refusal()).Reason,
		}
	},
	lookUp: acceptedPaths,
}

// acceptedPaths returns the paths by which the leader lets peers reach a member, and its proxy's addresses.
func acceptedPaths(ctx context.Context, reader client.Reader, m *v1alpha1.MemberCluster) ([]string, error) {
	imported, err := kube.Get[v1alpha1.ResourceImport](ctx, reader,
		client.ObjectKey{Namespace: m.Namespace, Name: names.ClusterInfoImport(m.Name)})
	if apierrors.IsForbidden(err) {
		return []string{"<unknown>", "<unknown>"}, nil // The right to list members is enough for the rest.
	}
	info := kube.OrNew(imported.Info())
	var paths []string
	if info.Network != "" {
		paths = append(paths, string(v1alpha1.PathDirect))
	}
	if len(info.Gateways) > 0 {
		paths = append(paths, string(v1alpha1.PathTunnel))
	}
	if info.Proxy != nil {
		paths = append(paths, string(v1alpha1.PathProxy))
	}
	return []string{few(paths), proxyAddresses(info.Proxy)}, err
}

var memberTokens = listing[*corev1.ServiceAccount]{
	names:   []string{"membertoken", "membertokens"},
	short:   "On the leader, list the members that have access; no token is ever shown",
	roles:   onLeader,
	newList: func() client.ObjectList { return &corev1.ServiceAccountList{} },
	options: []client.ListOption{client.HasLabels{v1alpha1.LabelClusterID}},
	name:    func(a *corev1.ServiceAccount) string { return a.Labels[v1alpha1.LabelClusterID] },
	headers: []string{"Account", "Join file expires"},
	row: func(a *corev1.ServiceAccount) []string {
		return []string{a.Name, a.Annotations[v1alpha1.AnnotationTokenExpiresAt]}
	},
}

var gateways = listing[*v1alpha1.ClusterGateway]{
	names:   []string{"gateway", "gateways", "clustergateway", "clustergateways", "cgw"},
	short:   "On a member, show its gateway",
	roles:   onMember,
	newList: func() client.ObjectList { return &v1alpha1.ClusterGatewayList{} },
	headers: []string{"Node", "Gateway", "Internal IP+", "Published"},
	row: func(g *v1alpha1.ClusterGateway) []string {
		return []string{
			g.Spec.NodeName,
			gatewayAddress(g.Spec.Gateway),
			g.Spec.InternalIP,
			conditionCell(g.Status.Conditions, v1alpha1.ConditionPublished),
		}
	},
	footer: printTunnels,
}

func printTunnels(ctx context.Context, c *cli, gateway *v1alpha1.ClusterGateway) error {
	reader, err := c.client()
	if err != nil {
		return err
	}
	tunnels, err := tunnelstatus.Read(ctx, reader, gateway)
	if err != nil || len(tunnels) == 0 {
		return err
	}
	fmt.Fprintln(c.Out)
	return printTable(c.Out, false, []string{"Peer", "Tunnel"},
		mapSlice(slices.Sorted(maps.Keys(tunnels)), func(id string) []string {
			return []string{id, tunnelState(tunnels[id])}
		}))
}

var clusterInfoImports = listing[*v1alpha1.ClusterInfoImport]{
	names:   []string{"clusterinfoimports", "clusterinfoimport", "cii"},
	short:   "On a member, list its peers, the path to each, and why no better one serves",
	roles:   onMember,
	newList: func() client.ObjectList { return &v1alpha1.ClusterInfoImportList{} },
	headers: []string{"Gateway", "Pod CIDRs", "Service CIDRs+", "Proxy", "Link+", "Path", "Reason"},
	row: func(i *v1alpha1.ClusterInfoImport) []string {
		return []string{
			gatewayAddress(i.Spec.Gateways...),
			few(i.Spec.PodCIDRs),
			few(i.Spec.ServiceCIDRs),
			proxyAddresses(i.Spec.Proxy),
			linkState(status.LinkTo(i)),
			string(i.Status.Path),
			oneLine(i.Status.PathReason),
		}
	},
}

var resourceExports = listing[*v1alpha1.ResourceExport]{
	names:   []string{"resourceexports", "resourceexport", "rex"},
	short:   "On the leader, list what the members offer",
	roles:   onLeader,
	newList: func() client.ObjectList { return &v1alpha1.ResourceExportList{} },
	headers: []string{"Cluster", "Kind", "State", "Source generation+"},
	row: func(e *v1alpha1.ResourceExport) []string {
		return []string{
			e.Spec.ClusterID, string(e.Spec.Kind), exportState(e), strconv.FormatInt(e.Spec.SourceGeneration, 10),
		}
	},
}

func exportState(e *v1alpha1.ResourceExport) string {
	switch {
	case e.Spec.Withdrawn:
		return "Withdrawn"
	case e.DeletionTimestamp != nil:
		return "Terminating"
	case e.Refusal() != nil:
		return "Refused (" + e.Refusal().Reason + ")"
	}
	return "Published"
}

var resourceImports = listing[*v1alpha1.ResourceImport]{
	names:   []string{"resourceimports", "resourceimport", "rim"},
	short:   "On the leader, list what the set agrees on",
	roles:   onLeader,
	newList: func() client.ObjectList { return &v1alpha1.ResourceImportList{} },
	headers: []string{"Kind", "Clusters"},
	row: func(i *v1alpha1.ResourceImport) []string {
		clusters := mapSlice(i.Spec.Clusters, func(c v1alpha1.Contributor) string { return c.ClusterID })
		return []string{string(i.Spec.Kind), few(clusters)}
	},
}
