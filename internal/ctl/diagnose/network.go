package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// The checks of a member's place in the network.

// podCIDRsByCluster has the Pod CIDRs of some clusters, by their ID or, before they join, their context.
type podCIDRsByCluster map[string][]string

// leaderConnection checks the way to the leader. Given credentials, it also returns what the other members publish.
func (in *installation) leaderConnection(
	ctx context.Context, credentials *join.Credentials,
) (Finding, podCIDRsByCluster) {
	switch {
	case credentials != nil:
		published, err := in.tryCredentials(ctx, *credentials)
		if err != nil {
			return failed(credentials.Explain(err)), nil
		}
		return fine("%s accepts the join file, asked from this machine", credentials.Server), published
	case in.member == nil:
		return notVisible("the cluster has not joined: give its join file with -f"), nil
	}
	if err := cmp.Or(
		in.connected(ctx),
		firstBad(in.member.Status.Conditions, v1alpha1.ConditionCredentialFresh),
	); err != nil {
		return failed(err), nil
	}
	return fine("connected to %s", in.member.Spec.Leader.Server), nil
}

// tryCredentials asks the leader whether this cluster may join, and for the Pod CIDRs of the other members.
func (in *installation) tryCredentials(ctx context.Context, credentials join.Credentials) (podCIDRsByCluster, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	clusterUID, uidErr := join.ClusterUID(ctx, in)
	leader, dialErr := credentials.Dial(ctx)
	if err := errors.Join(uidErr, dialErr); err != nil {
		return nil, err
	}
	defer leader.Close()
	if _, err := credentials.Check(ctx, leader, clusterUID); err != nil {
		return nil, err
	}
	var exports v1alpha1.ResourceExportList
	err := leader.Direct.List(ctx, &exports,
		client.InNamespace(credentials.Namespace),
		client.MatchingFields{"spec.kind": string(v1alpha1.KindClusterInfo)})
	published := podCIDRsByCluster{}
	for _, export := range exports.Items {
		published[export.Spec.ClusterID] = kube.OrNew(export.Spec.ClusterInfo).PodCIDRs
	}
	delete(published, credentials.ClusterID)
	return published, err
}

func (in *installation) podCIDRs(ctx context.Context) ([]string, error) {
	nodes, err := kube.ListNodes(ctx, in)
	if err != nil {
		return nil, err
	}
	found, unknown := network.PodCIDRs(kube.OrNew(in.member).Spec.PodCIDRs, network.PodCIDRsOf(nodes))
	if unknown != nil {
		return nil, unknown
	}
	return found, nil
}

// mayChooseProxy reports whether the cluster has yet to join, and can then offer the Proxy path alone.
func (in *installation) mayChooseProxy() bool {
	return in.member == nil && (in.hasProxy || !in.deployed)
}

// claimsPodCIDRs reports whether the cluster's Pod CIDRs must be known, and its own.
func (in *installation) claimsPodCIDRs() bool {
	if in.member == nil {
		return !in.mayChooseProxy()
	}
	return in.member.Offers(v1alpha1.PathTunnel) || in.member.Spec.Network != ""
}

var notNeeded = fine("not needed: this member does not offer the Tunnel path")

// cidrs finds a fault only where the Proxy path cannot do without them.
func (in *installation) cidrs(ctx context.Context, others podCIDRsByCluster) Finding {
	if in.member != nil && !in.claimsPodCIDRs() {
		return notNeeded
	}
	f := in.compareCIDRs(ctx, others)
	if f.State == Broken && in.mayChooseProxy() {
		return fine("the Proxy path needs none; for the Tunnel path, %s", f.Detail)
	}
	return f
}

// rivals returns the Pod CIDRs that are published, and those of the other contexts.
func (in *installation) rivals(
	ctx context.Context, all []*installation, published podCIDRsByCluster,
) podCIDRsByCluster {
	others := podCIDRsByCluster{}
	maps.Copy(others, published)
	for _, other := range all {
		// Two that have yet to join may both want the same range. Any other that can do without is no rival.
		rival := other.claimsPodCIDRs() || in.member == nil && other.member == nil
		if other != in && other.role == manifests.Member && rival {
			// Its own check tells why it has none.
			others[cmp.Or(kube.OrNew(other.member).Spec.ClusterID, other.context)], _ = other.podCIDRs(ctx)
		}
	}
	return others
}

// compareCIDRs compares the member's Pod CIDRs with its peers', and with those of its rivals.
func (in *installation) compareCIDRs(ctx context.Context, rivals podCIDRsByCluster) Finding {
	own, err := in.podCIDRs(ctx)
	if err != nil {
		return failed(err)
	}
	others := podCIDRsByCluster{}
	if in.member != nil {
		if err := in.addPeers(ctx, others); err != nil {
			return failed(err)
		}
	}
	maps.Copy(others, rivals)
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if network.AddressSet(own).Overlaps(network.AddressSet(others[name])) {
			return broken("its Pod CIDRs %s overlap those of %s, %s: "+
				"one of the two needs another Pod network, or must offer only the Proxy path",
				problem.Few(own, ", "), name, problem.Few(others[name], ", "))
		}
	}
	return fine("%s, compared with %s", problem.Few(own, ", "), count(len(others), "other cluster"))
}

// addPeers adds the Pod CIDRs that a member has imported. It also returns why the member's own are not published.
func (in *installation) addPeers(ctx context.Context, others podCIDRsByCluster) error {
	gateway, gatewayErr := kube.Get[v1alpha1.ClusterGateway](ctx, in,
		client.ObjectKey{Namespace: in.namespace, Name: v1alpha1.ActiveGatewayName})
	var peers v1alpha1.ClusterInfoImportList
	peersErr := in.List(ctx, &peers, client.InNamespace(in.namespace))
	for _, peer := range peers.Items {
		others[peer.Name] = peer.Spec.PodCIDRs
	}
	return cmp.Or(
		gatewayErr,
		peersErr,
		firstBad(in.member.Status.Conditions, v1alpha1.ConditionCIDRsKnown),
		firstBad(kube.OrNew(gateway).Status.Conditions,
			v1alpha1.ConditionPublished, v1alpha1.ConditionPodCIDRsGranted, v1alpha1.ConditionGatewayGranted),
	)
}

func (in *installation) gatewayCandidates(ctx context.Context) Finding {
	if in.member != nil && !in.member.Offers(v1alpha1.PathTunnel) {
		return notNeeded
	}
	nodes, err := kube.ListNodes(ctx, in)
	if err != nil {
		return failed(err)
	}
	var ready []string
	for _, c := range election.Candidates(nodes, kube.OrNew(in.member).Spec.GatewayIPPrecedence) {
		switch {
		case c.Problem != nil:
			return failed(c.Problem)
		case c.Ready:
			ready = append(ready, c.Spec.NodeName)
		}
	}
	const noCandidate = "no ready Node is a candidate: " +
		"run `kubectl label node NAME " + v1alpha1.GatewayCandidate + "=true` for two of them"
	switch {
	case len(ready) == 0 && in.mayChooseProxy():
		return fine("the Proxy path needs none; for the Tunnel path, " + noCandidate)
	case len(ready) == 0:
		return broken(noCandidate)
	case len(ready) == 1:
		return fine("only %s is a ready candidate, so there is no failover for tunnels", ready[0])
	}
	return fine("ready candidates: %s", problem.Few(ready, ", "))
}

// imports tells of the peers' endpoints that are left out or doubted.
func (in *installation) imports(ctx context.Context) Finding {
	if in.member == nil {
		return notVisible("the cluster has not joined")
	}
	leftOut, err := status.LeftOut(ctx, in, in.member)
	if err != nil {
		return failed(err)
	}
	var chosen []string
	var faults routing.Tally
	for _, l := range leftOut {
		if l.Reason.IsFault() {
			faults.Add(l)
		} else {
			chosen = append(chosen, fmt.Sprintf("%d in %s (%s)", l.Endpoints, l.ClusterID, l.Reason))
		}
	}
	switch {
	case len(faults) > 0:
		return brokenBy(faults)
	case len(chosen) > 0:
		return fine("left out by choice: %s", problem.Few(chosen, ", "))
	}
	return fine("no endpoint is left out")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
