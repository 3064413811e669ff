package diagnose

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/join"
)

// CheckOptions say what to check.
type CheckOptions struct {
	// Clients and Versions are by the name of their context.
	Clients  map[string]client.Client
	Versions map[string]discovery.ServerVersionInterface
	// Role is what a cluster without Atoll is meant to be, and Namespace is where Atoll is, if not in the default.
	Role      manifests.Role
	Namespace string
	// Join, if set, is the credential with which the one cluster is about to join.
	Join *join.Credentials
	// Pre leaves out all that can be checked only after a join.
	Pre bool
}

// installation is one role in one cluster.
type installation struct {
	*cluster
	role      manifests.Role
	namespace string
	// deployed is set once the role's manifests are there.
	deployed bool
	// hasProxy is set if the proxy's are there too.
	hasProxy bool
	// objects are those manifests.
	objects []client.Object
	// workloads are those of its parts that run in the cluster.
	workloads []workload
}

// Check looks at each cluster, before Atoll is installed there or after.
func Check(ctx context.Context, o CheckOptions) (findings []Finding) {
	var all []*installation
	for _, c := range readClusters(ctx, o.Clients) {
		found, err := c.installations(ctx, o)
		if err != nil {
			findings = append(findings, c.unreadable(err))
		}
		all = append(all, found...)
	}
	for _, in := range all {
		findings = append(findings, in.check(ctx, o, all)...)
	}
	return findings
}

// check makes the checks of one installation. Some compare it with all the others.
func (in *installation) check(ctx context.Context, o CheckOptions, all []*installation) []Finding {
	common := []Finding{
		in.versions(o.Versions[in.context], all).of("versions", in.context),
		in.crds(ctx).of("CRDs", in.context),
		in.permissions(ctx).of("permissions", in.context),
	}
	if in.role == manifests.Leader {
		return append(common, in.leaderController(ctx).of("controller", in.context))
	}
	connection, publishedCIDRs := in.leaderConnection(ctx, o.Join)
	common = append(common, connection.of("leader", in.context))
	others := in.rivals(ctx, all, publishedCIDRs)
	if o.Pre {
		common = append(common, in.otherMCS(ctx).of("other MCS", in.context))
		return append(common, in.prospects(ctx, others)...)
	}
	return slices.Concat(common, []Finding{
		in.cidrs(ctx, others).of("CIDRs", in.context),
		in.gatewayCandidates(ctx).of("gateway", in.context),
		in.nodes(ctx).of("Nodes", in.context),
		in.proxy(ctx).of("proxy", in.context),
	}, in.paths(ctx, others), []Finding{
		in.imports(ctx).of("imports", in.context),
		in.webhook(ctx).of("webhook", in.context),
		in.dns(ctx).of("DNS", in.context),
		in.otherMCS(ctx).of("other MCS", in.context),
	})
}

// installations returns those that exist in the cluster, and the one that o says is about to.
func (c *cluster) installations(ctx context.Context, o CheckOptions) ([]*installation, error) {
	if c.err != nil {
		return nil, c.err
	}
	leader, leaderErr := c.installationOf(ctx, manifests.Leader, c.leader, o.Namespace)
	member, memberErr := c.installationOf(ctx, manifests.Member, c.member, o.Namespace)
	if err := cmp.Or(leaderErr, memberErr); err != nil { // Both usually fail alike, so one error is enough.
		return nil, err
	}
	return slices.DeleteFunc([]*installation{leader, member}, func(in *installation) bool {
		aboutToDeploy := !leader.deployed && !member.deployed && in.role == o.Role
		aboutToJoin := (o.Join != nil || o.Pre && o.Role == manifests.Member) && in == member
		return !in.deployed && !aboutToDeploy && !aboutToJoin
	}), nil
}

// installationOf reads what the cluster has of a role. set is the role's ClusterSet, or nil.
func (c *cluster) installationOf(
	ctx context.Context, role manifests.Role, set *v1alpha1.ClusterSet, namespace string,
) (*installation, error) {
	key := client.ObjectKey{
		Namespace: cmp.Or(kube.OrNew(set).Namespace, namespace, role.Namespace()),
		Name:      role.Account(),
	}
	account, accountErr := kube.Get[corev1.ServiceAccount](ctx, c, key)
	workloads, workloadsErr := c.readWorkloads(ctx, role, key.Namespace)
	proxy, proxyErr := kube.Get[corev1.ServiceAccount](ctx, c,
		client.ObjectKey{Namespace: key.Namespace, Name: manifests.Proxy.Account()})
	objects, manifestsErr := manifests.Everything(role, key.Namespace)
	in := &installation{
		cluster:   c,
		role:      role,
		namespace: key.Namespace,
		deployed:  account != nil || set != nil,
		hasProxy:  proxy != nil,
		objects:   objects,
		workloads: workloads,
	}
	return in, errors.Join(accountErr, workloadsErr, proxyErr, manifestsErr)
}
