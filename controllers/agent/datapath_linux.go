package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/problem"
)

// recheck is how soon drift in the kernel is found.
const recheck = 3 * time.Second

// Reconcile reads only caches, and only synced ones. So it neither waits for the API server nor acts on half a view.
func (a *agent) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	facts, err := a.gather(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	plan, now := datapath.Make(facts), &outcome{Facts: facts}
	var changes []string
	if facts.Set == nil {
		changes, now.err = a.kernel.Cleanup()
	} else {
		changes, now.err = a.kernel.Apply(plan)
	}
	if facts.MayBeGateway() {
		now.publicKey, err = a.kernel.PublicKey()
		now.err = errors.Join(now.err, err)
	}
	if len(changes) > 0 {
		log.FromContext(ctx).Info("Changed the kernel", "changes", problem.Few(changes, "; "))
		log.FromContext(ctx).V(1).Info("All changes", "changes", changes)
	}

	now.tunnels, now.userspace, now.failed = plan.Tunnels, a.kernel.InUserspace(), time.Now()
	if before := a.applied.Load(); before != nil && before.err != nil {
		now.failed = before.failed
	}
	a.applied.Store(now)
	a.prober.aim(plan.Tunnels)
	if now.err != nil {
		return reconcile.Result{}, now.err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func (a *agent) gather(ctx context.Context) (f datapath.Facts, err error) {
	var imports v1alpha1.ClusterInfoImportList
	var failed [5]error
	cached := a.reporter.Cluster
	f.Set, failed[0] = clusterset.Member(ctx, cached, a.Namespace)
	f.Nodes, failed[1] = kube.ListNodes(ctx, cached)
	f.Gateway, failed[2] = kube.Peek[v1alpha1.ClusterGateway](ctx, cached, a.key(v1alpha1.ActiveGatewayName))
	failed[3] = cached.List(ctx, &imports, client.UnsafeDisableDeepCopy)
	f.Sealed, failed[4] = a.kernel.Sealed()
	if err := errors.Join(failed[:]...); err != nil {
		return f, err
	}
	i := slices.IndexFunc(f.Nodes, func(node corev1.Node) bool { return node.Name == a.Node })
	if i < 0 {
		return f, fmt.Errorf("there is no Node %q: check --node-name", a.Node)
	}
	if f.Node, f.Imports = &f.Nodes[i], imports.Items; f.Set != nil {
		f.Leader = a.leader.resolve(ctx, f.Set.Spec.Leader.Server)
	}
	return f, nil
}

// resolver knows the addresses of the leader.
type resolver struct {
	server    string
	asked     time.Time
	addresses []netip.Addr
}

// resolve asks once a minute, and keeps the last answer when it gets none.
func (r *resolver) resolve(ctx context.Context, server string) []netip.Addr {
	parsed, err := url.Parse(server)
	if err != nil || server == r.server && time.Since(r.asked) < time.Minute {
		return r.addresses
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", parsed.Hostname()); err == nil {
		r.addresses = found
	}
	r.server, r.asked = server, time.Now()
	return r.addresses
}
