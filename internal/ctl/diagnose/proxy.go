package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// The hops of the Proxy path: the member's own proxy, its listener for the Service, the link, and the peer's proxy.

var ofProxies = []routing.Reason{routing.NoLocalProxy, routing.ProxyPending, routing.LinkDown}

func isOfProxies(r routing.Reason) bool { return slices.Contains(ofProxies, r) }

// proxy is the check of a member's proxy.
func (in *installation) proxy(ctx context.Context) Finding {
	offered := in.member != nil && slices.Contains(in.member.Spec.Paths, v1alpha1.PathProxy)
	switch {
	case !in.deployed:
		return fine("`atollctl deploy member` will install it")
	case !in.hasProxy && offered:
		return broken("this member offers the Proxy path, and has no proxy: " +
			"run `atollctl deploy member` with proxy among its --paths")
	case !in.hasProxy:
		return fine("it is not deployed, and its path is not offered")
	}
	if rights := in.rightsOf(ctx, manifests.Proxy, "the proxy"); rights.State != Fine {
		return rights
	}
	if !offered {
		return fine("it is deployed, and its path is not offered yet")
	}
	return in.proxyReplicas(ctx)
}

func (t *trace) proxy(ctx context.Context, m *member) Finding { return m.proxyReplicas(ctx) }

// proxyReplicas checks that the proxy has a key and a replica.
func (c *cluster) proxyReplicas(ctx context.Context) Finding {
	all, err := status.Replicas(ctx, c, c.member.Namespace)
	if err := cmp.Or(firstBad(c.member.Status.Conditions, v1alpha1.ConditionProxyRunning), err); err != nil {
		return failed(err)
	}
	if len(all) == 0 {
		return broken("no replica runs: see `kubectl --context %s -n %s get pods`", c.context, c.member.Namespace)
	}
	return fine("%s", status.ProxyOf(c.member, all))
}

// listeners names the proxies' port for each of the Service's, and sees that every replica listens there.
func (t *trace) listeners(ctx context.Context, m *member) Finding {
	stored, importErr := kube.Get[mcs.ServiceImport](ctx, m, t.key)
	all, replicasErr := status.Replicas(ctx, m, m.member.Namespace)
	if err := errors.Join(importErr, replicasErr); err != nil {
		return failed(err)
	}
	if stored == nil {
		return nothingImported
	}
	for _, c := range stored.Status.Conditions {
		if status.LacksListener(c) {
			return failed(problem.From(&c))
		}
	}
	if len(all) == 0 {
		return notVisible("no replica of the proxy runs")
	}
	var ports []string
	for _, l := range listeners.Stored(stored.Annotations) {
		if !all.Serving().Listening(l.ProxyPort) {
			return broken("not every replica listens on port %d, for %s: if that lasts, see the proxies' logs",
				l.ProxyPort, describeListener(l))
		}
		ports = append(ports, fmt.Sprintf("%s on port %d", describeListener(l), l.ProxyPort))
	}
	if len(ports) == 0 {
		return notVisible("the Service has none yet")
	}
	return fine("%s", problem.Few(ports, ", "))
}

func describeListener(l listeners.Listener) string {
	port := fmt.Sprintf("%d/%s", l.Port, l.Protocol)
	switch {
	case l.Hostname != "":
		return fmt.Sprintf("%s of %s.%s", port, l.Hostname, l.ClusterID)
	case l.ClusterID != "":
		return port + " of " + l.ClusterID
	}
	return port
}

// links returns the worst of those to the Service's clusters.
func (t *trace) links(_ context.Context, m *member) Finding {
	var each []Finding
	for _, id := range m.proxiedSources() {
		each = append(each, m.linkTo(id))
	}
	all := worst(each, allLocal)
	// The ClusterInfoImport says more of a link that is down.
	if faults := m.leftOut(isOfProxies); len(faults) > 0 && all.State != Broken {
		return brokenBy(faults)
	}
	return all
}

func linkFault(peer *v1alpha1.ClusterInfoImport) error {
	return firstBad(peer.Status.Conditions, v1alpha1.ConditionProxyReady, v1alpha1.ConditionProxyAddressReached)
}

func (m *member) linkTo(id string) Finding {
	peer := kube.OrNew(m.peers[id])
	if err := cmp.Or(m.peersErr, linkFault(peer)); err != nil {
		return failed(err)
	}
	switch addresses := kube.OrNew(peer.Spec.Proxy).Addresses; {
	case !peer.ProxyUp():
		return notVisible("no proxy has reported on its link to %s yet", id)
	case len(addresses) == 0:
		return fine("up to %s, which is %s", id, status.OutboundOnly)
	default:
		return fine("up to %s, at %s", id, problem.Few(addresses, ", "))
	}
}
