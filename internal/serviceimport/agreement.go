package serviceimport

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
)

// Agreement is what a member has accepted of a ResourceImport. It is stored in
// the member, which works from it while the leader is away or has lost its data.
type Agreement struct {
	Service   v1alpha1.ServiceInfo   `json:"service"`
	Clusters  []v1alpha1.Contributor `json:"clusters,omitempty"`
	Conflicts []v1alpha1.Conflict    `json:"conflicts,omitempty"`

	// former is set in a Bridge.
	former map[string]*v1alpha1.Contributor
}

// RecordedAgreement returns the Agreement in some annotations, or nil if there is no sound one.
func RecordedAgreement(annotations map[string]string) *Agreement {
	var a Agreement
	if json.Unmarshal([]byte(annotations[v1alpha1.AnnotationAgreement]), &a) != nil || export.ValidateService(&a.Service) != nil {
		return nil
	}
	return &a
}

// String returns the Agreement as it is stored.
func (a *Agreement) String() string {
	text, _ := json.Marshal(a) // Its types cannot fail.
	return string(text)
}

// Contributors returns each cluster's part by its ID. The Agreement may be nil.
func (a *Agreement) Contributors() map[string]*v1alpha1.Contributor {
	if a == nil {
		return nil
	}
	all := make(map[string]*v1alpha1.Contributor, len(a.Clusters))
	for i := range a.Clusters {
		all[a.Clusters[i].ClusterID] = &a.Clusters[i]
	}
	return all
}

// Offer is a member's verdict on one cluster's export of a Service.
type Offer struct {
	Verdict withdrawal.Verdict
	// Current is set if the ResourceImport was merged from the export as its owner now wants it.
	Current bool
	// Awaited is set if the export stands, and the leader has yet to list it.
	Awaited bool
}

// Agree returns the next Agreement, or nil for no import. recorded and proposed
// may be nil. offers has an entry for every cluster that either names.
//
// Clusters come and go at once. All else changes only when the proposal rests on
// every one of them: merged without a held export, it could have another type
// or other ports, and so cost a ClusterSet IP or traffic.
func Agree(recorded *Agreement, proposed *v1alpha1.ResourceImportSpec, offers map[string]Offer) *Agreement {
	next := &Agreement{}
	if proposed != nil {
		next.Service, next.Conflicts = *proposed.Service, proposed.Conflicts
		for _, c := range proposed.Clusters {
			if offers[c.ClusterID].Verdict == withdrawal.Use {
				next.Clusters = append(next.Clusters, v1alpha1.Contributor{ClusterID: c.ClusterID, Ports: c.Ports})
			}
		}
	}
	if recorded == nil {
		return nonEmpty(next, false)
	}

	known := recorded.Contributors()
	if Whole(proposed, maps.Keys(known), offers) {
		return next
	}
	staying := slices.DeleteFunc(slices.Clone(recorded.Clusters), func(c v1alpha1.Contributor) bool { return offers[c.ClusterID].Verdict == withdrawal.Drop })
	newcomers := slices.DeleteFunc(next.Clusters, func(c v1alpha1.Contributor) bool { return known[c.ClusterID] != nil })
	// An import outlives its last cluster while another is on its way in, and keeps its IP.
	awaited := false
	for _, offer := range offers {
		awaited = awaited || offer.Awaited
	}
	return nonEmpty(&Agreement{Service: recorded.Service, Clusters: append(staying, newcomers...), Conflicts: recorded.Conflicts}, awaited)
}

// Whole reports whether a proposal, which may be nil, rests on the current export
// of every cluster that it lists, and leaves out none that is known and held.
func Whole(proposed *v1alpha1.ResourceImportSpec, known iter.Seq[string], offers map[string]Offer) bool {
	for id := range known {
		if offers[id].Verdict == withdrawal.Retain {
			return false
		}
	}
	return proposed != nil && !slices.ContainsFunc(proposed.Clusters, func(c v1alpha1.Contributor) bool {
		return offers[c.ClusterID].Verdict != withdrawal.Use || !offers[c.ClusterID].Current
	})
}

func nonEmpty(a *Agreement, awaited bool) *Agreement {
	if len(a.Clusters) == 0 && !awaited {
		return nil
	}
	return a
}
