package withdrawal

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
)

// Published is what the leader holds for one Service. All but Key is empty while it is out of reach.
type Published struct {
	Key types.NamespacedName
	// Proposal is the leader's merge of the Service. It may be nil.
	Proposal *v1alpha1.ResourceImport
	// Services are the exports of the Service, by cluster ID.
	Services map[string]*v1alpha1.ResourceExport
	// Shards are the exports of its endpoints, by name.
	Shards map[string]*v1alpha1.ResourceExport
}

// NewPublished leaves out a proposal that is invalid, and exports under a wrong name. proposal may be nil.
func NewPublished(
	key types.NamespacedName, proposal *v1alpha1.ResourceImport, exports []*v1alpha1.ResourceExport,
) Published {
	published := Published{
		Key:      key,
		Services: map[string]*v1alpha1.ResourceExport{},
		Shards:   map[string]*v1alpha1.ResourceExport{},
	}
	if proposal != nil && proposal.Spec.Service != nil && export.ValidateService(proposal.Spec.Service) == nil {
		published.Proposal = proposal
	}
	for _, e := range exports {
		switch {
		case !export.WellNamed(e):
		case e.Spec.Kind == v1alpha1.KindService:
			published.Services[e.Spec.ClusterID] = e
		default:
			published.Shards[e.Name] = e
		}
	}
	return published
}

// Local is what a reader knows of one Service without the leader.
type Local struct {
	// Peers tells who is in the set.
	Peers *v1alpha1.ClusterSetStatus
	// Copied are the clusters of which the reader has copied something.
	Copied sets.Set[string]
	// Self is the reader's cluster ID, if it is a member. SelfExports is set if it exports the Service.
	Self        string
	SelfExports bool
}

// Offer is a reader's verdict on one cluster's export of a Service.
type Offer struct {
	Verdict Verdict
	// Current is set if the proposal was merged from the export as its owner wants it now.
	Current bool
	// Awaited is set if the export exists, and the leader has yet to list it.
	Awaited bool
	// NotAdmitted is set if the cluster does not let the reader call.
	NotAdmitted bool
}

// Offers are by cluster ID. A cluster that is missing is retained.
type Offers map[string]Offer

// Service returns the verdict on every cluster that has or had a part in a Service.
func (j Judge) Service(published Published, local Local) Offers {
	clusters := sets.KeySet(published.Services).Union(local.Copied)
	listings := map[string]*v1alpha1.Contributor{}
	if published.Proposal != nil {
		for i, contributor := range published.Proposal.Spec.Clusters {
			clusters.Insert(contributor.ClusterID)
			listings[contributor.ClusterID] = &published.Proposal.Spec.Clusters[i]
		}
	}
	offers := make(Offers, len(clusters))
	for id := range clusters {
		offers[id] = j.offer(id, listings[id], published, local)
	}
	return offers
}

// offer takes nil for the listing of a cluster that the proposal lacks.
func (j Judge) offer(clusterID string, listing *v1alpha1.Contributor, published Published, local Local) Offer {
	export := published.Services[clusterID]
	offered := export != nil && !export.Spec.Withdrawn

	// A member knows first hand what it exports.
	switch self := clusterID == local.Self; {
	case self && !local.SelfExports:
		return Offer{Verdict: Drop}
	case self && !offered:
		return Offer{Verdict: Retain}
	case !self && membership.PeerGone(local.Peers, clusterID):
		return Offer{Verdict: Drop}
	}

	name := names.ServiceExport(clusterID, published.Key)
	facts := Facts{Export: export, Listed: listing != nil, NotAdmitted: local.Self != "" && !export.Admits(local.Self)}
	offer := Offer{
		Verdict:     j.decide(clusterID, name, facts),
		Awaited:     offered && listing == nil && !facts.refused(),
		NotAdmitted: facts.NotAdmitted,
	}
	if listing.Merged(export) {
		owner := j.ownerOf(export)
		offer.Current = owner.Confirmed || owner.Silent
	}
	return offer
}

// Shard returns the verdict on one shard of a Service. It goes when its cluster's offer does.
func (j Judge) Shard(offers Offers, clusterID, name string, facts Facts) Verdict {
	if offers[clusterID].Verdict == Drop {
		return Drop
	}
	return j.Export(clusterID, name, facts)
}

// Complete reports whether a proposal, which may be nil, can replace what the reader has. It must rest on the
// current export of every cluster that it lists, and none of the copied clusters may be retained.
func (o Offers) Complete(proposal *v1alpha1.ResourceImport, copied iter.Seq[string]) bool {
	for id := range copied {
		if o[id].Verdict == Retain {
			return false
		}
	}
	outdated := func(c v1alpha1.Contributor) bool {
		offer := o[c.ClusterID]
		return !offer.Current || offer.Verdict != Use && !offer.NotAdmitted
	}
	return proposal != nil && !slices.ContainsFunc(proposal.Spec.Clusters, outdated)
}

// AnyAwaited reports whether some cluster is on its way in.
func (o Offers) AnyAwaited() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o)), func(offer Offer) bool { return offer.Awaited })
}
