package election

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"atoll.dev/atoll/apis/v1alpha1"
)

// CanFailOverAlone reports whether the gateway is dead, and a standby that peers know of can take its place.
// Such a failover is right whether the leader is in reach or not, so it need not wait to find that out.
func CanFailOverAlone(current *v1alpha1.ClusterGateway, candidates []Candidate) bool {
	if current == nil || !wasPublished(current) {
		return false
	}
	gateway := asCandidate(current, candidates)
	return gateway.isDead(candidates) && successor(current, gateway, candidates) != nil
}

// chooseWithoutLeader moves a gateway only if that costs no peer its tunnel. The
// gateway changes places with a standby, so all stay Nodes that peers know of.
func chooseWithoutLeader(current *v1alpha1.ClusterGateway, candidates []Candidate) *v1alpha1.ClusterGateway {
	gateway, spec := asCandidate(current, candidates), &current.Spec
	next := successor(current, gateway, candidates)
	switch {
	case next != nil && (gateway.isDead(candidates) || next.isFollowedByAll(gateway)):
		standby := &spec.Standbys[slices.IndexFunc(spec.Standbys, next.is)]
		spec.NodeName, standby.NodeName = standby.NodeName, spec.NodeName
		spec.Gateway, standby.Gateway = standby.Gateway, spec.Gateway
		spec.InternalIP = next.Spec.InternalIP
	case changedSincePublished(current) && gateway.Problem == nil: // Someone may have edited it.
		spec.GatewayIP, spec.Port, spec.InternalIP = gateway.Spec.GatewayIP, gateway.Spec.Port, gateway.Spec.InternalIP
	}
	return current
}

// asCandidate returns the gateway's Node. If that is deleted, or is no longer a candidate, it counts as not ready.
func asCandidate(current *v1alpha1.ClusterGateway, candidates []Candidate) *Candidate {
	return cmp.Or(incumbent(current, Facts{Candidates: candidates}), &Candidate{Spec: current.Spec})
}

// isFollowedByAll reports whether every peer answers a standby's probes. One that does knows of that standby, and can
// follow to it. A peer of an earlier release does not answer.
func (c *Candidate) isFollowedByAll(gateway *Candidate) bool {
	return !c.reach().lacks(Reach{}, ownTargets(c, gateway))
}

// successor returns the standby that should take the gateway's place, or nil.
func successor(current *v1alpha1.ClusterGateway, gateway *Candidate, candidates []Candidate) *Candidate {
	standbys := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool {
		return !slices.ContainsFunc(current.Spec.Standbys, c.is)
	})
	if winner := elect(gateway, standbys); winner.Spec.NodeName != gateway.Spec.NodeName {
		return winner
	}
	return nil
}

// is reports whether c is a standby, and is still where peers know it.
func (c *Candidate) is(standby v1alpha1.Standby) bool {
	return c.Spec.NodeName == standby.NodeName && c.hasAddressOf(standby.Gateway)
}

// wasPublished reports whether peers know of gateway, in this generation or an earlier one.
func wasPublished(gateway *v1alpha1.ClusterGateway) bool {
	return meta.IsStatusConditionTrue(gateway.Status.Conditions, v1alpha1.ConditionPublished)
}

// changedSincePublished is for a gateway that wasPublished.
func changedSincePublished(gateway *v1alpha1.ClusterGateway) bool {
	published := meta.FindStatusCondition(gateway.Status.Conditions, v1alpha1.ConditionPublished)
	return published.ObservedGeneration != gateway.Generation
}
