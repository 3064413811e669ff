package election

import (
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
	gateway := incumbent(current, Facts{Candidates: candidates})
	return gateway != nil && gateway.isDead(candidates) && successor(current, gateway, candidates) != nil
}

// chooseWithoutLeader moves a gateway only if it carries nothing, or soon will not: a peer of an
// earlier release cannot follow. It changes places with a standby, so all stay Nodes that peers know of.
func chooseWithoutLeader(current *v1alpha1.ClusterGateway, facts Facts) *v1alpha1.ClusterGateway {
	gateway := incumbent(current, facts)
	if gateway == nil {
		return current
	}
	spec := &current.Spec
	if gateway.isDead(facts.Candidates) || gateway.Agent.Resigned {
		if next := successor(current, gateway, facts.Candidates); next != nil {
			standby := &spec.Standbys[slices.IndexFunc(spec.Standbys, next.is)]
			spec.NodeName, standby.NodeName = standby.NodeName, spec.NodeName
			spec.Gateway, standby.Gateway = standby.Gateway, spec.Gateway
			spec.InternalIP = next.Spec.InternalIP
			return current
		}
	}
	if changedSincePublished(current) && gateway.Problem == nil { // Someone may have edited it.
		spec.GatewayIP, spec.Port, spec.InternalIP = gateway.Spec.GatewayIP, gateway.Spec.Port, gateway.Spec.InternalIP
	}
	return current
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
