package diagnose

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/election"
	"atoll.dev/atoll/internal/problem"
)

// The checks of a member's place in the network.

// wayToLeader also returns the Pod CIDRs of the other members, if it has a credential with which to ask for them.
func (in *installation) wayToLeader(ctx context.Context, credentials *join.Credentials) (Finding, map[string][]string) {
	switch {
	case credentials != nil:
		published, err := in.greet(ctx, *credentials)
		if err != nil {
			return failed(credentials.Explain(err)), nil
		}
		return fine("%s accepts the join file, asked from this machine", credentials.Server), published
	case in.member == nil:
		return notVisible("the cluster has not joined: give its join file with -f"), nil
	}
	if err := cmp.Or(in.connected(ctx), firstBad(in.member.Status.Conditions, v1alpha1.ConditionCredentialFresh)); err != nil {
		return failed(err), nil
	}
	return fine("connected to %s", in.member.Spec.Leader.Server), nil
}

func (in *installation) greet(ctx context.Context, credentials join.Credentials) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	clusterUID, noUID := join.ClusterUID(ctx, in)
	leader, err := credentials.Dial(ctx)
	if err := errors.Join(noUID, err); err != nil {
		return nil, err
	}
	defer leader.Close()
	if _, _, err := credentials.Check(ctx, leader, clusterUID); err != nil {
		return nil, err
	}
	var exports v1alpha1.ResourceExportList
	err = leader.Direct.List(ctx, &exports, client.InNamespace(credentials.Namespace), client.MatchingFields{"spec.kind": string(v1alpha1.KindClusterInfo)})
	published := map[string][]string{}
	for i := range exports.Items {
		if spec := &exports.Items[i].Spec; spec.ClusterID != credentials.ClusterID {
			published[spec.ClusterID] = kube.OrNew(spec.ClusterInfo).PodCIDRs
		}
	}
	return published, err
}

func (in *installation) podCIDRs(ctx context.Context) ([]string, error) {
	var nodes corev1.NodeList
	if err := in.List(ctx, &nodes); err != nil {
		return nil, err
	}
	found, unknown := network.PodCIDRs(kube.OrNew(in.member).Spec.PodCIDRs, nodes.Items)
	if unknown != nil {
		return nil, unknown
	}
	return found, nil
}

// networks compares the member's Pod CIDRs with those of the other contexts, and of all peers that are known.
func (in *installation) networks(ctx context.Context, all []*installation, others map[string][]string) Finding {
	own, err := in.podCIDRs(ctx)
	if err != nil {
		return failed(err)
	}
	if others == nil {
		others = map[string][]string{}
	}
	if in.member != nil {
		var peers v1alpha1.ClusterInfoImportList
		gateway, err := kube.Get[v1alpha1.ClusterGateway](ctx, in, client.ObjectKey{Namespace: in.namespace, Name: v1alpha1.ActiveGatewayName})
		if err := cmp.Or(err, in.List(ctx, &peers, client.InNamespace(in.namespace)), firstBad(in.member.Status.Conditions, v1alpha1.ConditionCIDRsKnown),
			firstBad(kube.OrNew(gateway).Status.Conditions, v1alpha1.ConditionPublished)); err != nil {
			return failed(err)
		}
		for i := range peers.Items {
			others[peers.Items[i].Name] = peers.Items[i].Spec.PodCIDRs
		}
	}
	for _, other := range all {
		if other != in && other.role == manifests.Member {
			others[cmp.Or(kube.OrNew(other.member).Spec.ClusterID, other.context)], _ = other.podCIDRs(ctx) // Its own check tells why it has none.
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if network.AddressSet(own).Overlaps(network.AddressSet(others[name])) {
			return broken("its Pod CIDRs %s overlap those of %s, %s: one of the two needs another Pod network", problem.Few(own, ", "), name, problem.Few(others[name], ", "))
		}
	}
	return fine("%s, compared with %s", problem.Few(own, ", "), count(len(others), "other cluster"))
}

func (in *installation) candidates(ctx context.Context) Finding {
	var nodes corev1.NodeList
	if err := in.List(ctx, &nodes); err != nil {
		return failed(err)
	}
	var ready []string
	for _, c := range election.Candidates(nodes.Items, kube.OrNew(in.member).Spec.GatewayIPPrecedence) {
		if c.Problem != nil {
			return failed(c.Problem)
		}
		if c.Ready {
			ready = append(ready, c.Spec.NodeName)
		}
	}
	switch len(ready) {
	case 0:
		return broken("no ready Node is a candidate: run `kubectl label node NAME %s=true` for two of them", v1alpha1.GatewayCandidate)
	case 1:
		return fine("only %s is a ready candidate, so there is no failover", ready[0])
	}
	return fine("ready candidates: %s", problem.Few(ready, ", "))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
