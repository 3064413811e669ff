// Package plan decides what a member holds for one imported Service. It imports no client.
//
// Decide turns Facts into a Plan for the Service as a whole. Plan.Slices then turns
// the Service's Slots into the writes to its EndpointSlices, in a safe order.
// proxied.go, headless.go and weights.go fill those that lead through the proxies.
package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Facts are what a member knows of one Service. The objects in them are the caches' own.
type Facts struct {
	// Set is the member's ClusterSet. It may be nil where the import is not Allowed.
	Set *v1alpha1.ClusterSet
	// Allowed is false where nothing may be imported under the name. Only what exists here is filled in then.
	Allowed bool

	// Connection is the serial number of the connection to the leader, or 0 without one.
	Connection uint64
	Published  withdrawal.Published
	// Judge and Unconfirmed are the withdrawal protocol's memory of earlier reconciles. Asking them adds to it.
	Judge       withdrawal.Judge
	Unconfirmed *withdrawal.UnconfirmedCopies

	// Exported is set if this member exports the Service too. OwnSlices are then by the name of their shard.
	Exported  bool
	OwnSlices map[string]*discoveryv1.EndpointSlice
	// Ways say, by cluster ID, how each peer is reached.
	Ways    map[string]routing.Way
	Proxies Proxies
	Now     time.Time
	// Networks may be nil while the leader is away.
	Networks *serviceimport.Networks

	// Import is the ServiceImport that exists here, or an empty one. It may be someone else's.
	Import *mcs.ServiceImport
	// Recorded is the Agreement that this member last wrote, or nil.
	Recorded *serviceimport.Agreement
	// DerivedNameTaken is set if someone else's Service has the name of the derived one.
	DerivedNameTaken bool
	// Copies are the imported EndpointSlices that exist here.
	Copies []*discoveryv1.EndpointSlice
}

// Plan is what a member should hold for one Service.
type Plan struct {
	// Agreement is nil if there should be no import.
	Agreement *serviceimport.Agreement
	// Undecided is set if the lack of an Agreement proves nothing: none is on record, and the leader is away.
	Undecided bool
	// InvalidPreference and InvalidWeights tell of those that are ignored, whole or in part.
	InvalidPreference *problem.Problem
	InvalidWeights    *problem.Problem
	// DerivedName is the Service that slices attach to. See AttachTo.
	DerivedName string

	// sameNode is set if that Service has PreferSameNode. An API server that refuses that would drop its hints too.
	sameNode   bool
	facts      *Facts
	offers     withdrawal.Offers
	preference routing.Preference
	weights    routing.Weights
	// renaming is set in the Plan that PortRenaming returns.
	renaming bool
}

// Decide judges each cluster's export of the Service, and settles the Agreement, the preference and the weights.
func Decide(f *Facts) Plan {
	p := Plan{facts: f, DerivedName: names.DerivedService(f.Published.Key.Name)}
	if !f.Allowed {
		return p
	}

	copied := sets.KeySet(f.Recorded.Contributors())
	for _, slice := range f.Copies {
		_, clusterID := serviceimport.Origin(slice)
		copied.Insert(clusterID)
	}
	p.offers = f.Judge.Service(f.Published, withdrawal.Local{
		Peers:       &f.Set.Status,
		Copied:      copied,
		Self:        f.Set.Spec.ClusterID,
		SelfExports: f.Exported,
	})

	leaderAway := f.Connection == 0
	p.Undecided = leaderAway && f.Recorded == nil
	p.Agreement = serviceimport.Agree(f.Recorded, f.Published.Proposal, p.offers)
	if leaderAway && f.Recorded != nil && len(f.Recorded.Clusters) == 0 {
		p.Agreement = f.Recorded // It awaited a cluster, and we cannot see what became of that.
	}
	if p.Agreement != nil {
		p.Agreement = withOwnFamily(f, p.Agreement)
		p.preference, p.InvalidPreference = serviceimport.Overridden(routing.Annotated, f.Set,
			f.Import.Annotations, v1alpha1.AnnotationPrefer, p.Agreement.Service.Prefer)
		p.weights, p.InvalidWeights = weightsOf(f, p.Agreement)
	}
	return p
}

// AttachTo tells the Plan of the derived Service as it is, if there is one.
func (p *Plan) AttachTo(derived *corev1.Service) {
	if derived != nil {
		p.DerivedName = derived.Name
		p.sameNode = ptr.Deref(derived.Spec.TrafficDistribution, "") == corev1.ServiceTrafficDistributionPreferSameNode
	}
}

// PortRenaming returns a Plan whose slices have each renamed port under both its
// names, and whether any port is renamed. It is applied before the derived Service changes.
func (p Plan) PortRenaming() (Plan, bool) {
	p.Agreement = p.Agreement.WithFormerPortNames(p.facts.Recorded)
	p.renaming = true
	return p, p.Agreement != nil
}
