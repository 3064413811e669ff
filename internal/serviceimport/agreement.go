package serviceimport

import (
	"encoding/json"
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

	// former is set by WithFormerPortNames.
	former map[string]*v1alpha1.Contributor
}

// RecordedAgreement returns the Agreement in some annotations, or nil if there is no valid one.
func RecordedAgreement(annotations map[string]string) *Agreement {
	var a Agreement
	err := json.Unmarshal([]byte(annotations[v1alpha1.AnnotationAgreement]), &a)
	if err != nil || export.ValidateService(&a.Service) != nil {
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

// Agree returns the next Agreement, or nil for no import. recorded and proposal
// may be nil. offers has an entry for every cluster that either names.
//
// Clusters come and go at once. All else changes only when the proposal rests on
// every one of them: merged without a retained export, it could have another type
// or other ports, and so cost a ClusterSet IP or traffic.
func Agree(recorded *Agreement, proposal *v1alpha1.ResourceImport, offers withdrawal.Offers) *Agreement {
	proposed := usablePart(proposal, offers)
	if recorded == nil && len(proposed.Clusters) == 0 {
		return nil
	}
	known := recorded.Contributors()
	if recorded == nil || len(proposed.Clusters) > 0 && offers.Complete(proposal, maps.Keys(known)) {
		return proposed
	}

	dropped := func(c v1alpha1.Contributor) bool { return offers[c.ClusterID].Verdict == withdrawal.Drop }
	staying := slices.DeleteFunc(slices.Clone(recorded.Clusters), dropped)
	isKnown := func(c v1alpha1.Contributor) bool { return known[c.ClusterID] != nil }
	clusters := append(staying, slices.DeleteFunc(proposed.Clusters, isKnown)...)
	// An import outlives its last cluster while another is on its way in, and keeps its IP.
	if len(clusters) == 0 && !offers.AnyAwaited() {
		return nil
	}
	return &Agreement{Service: recorded.Service, Clusters: clusters, Conflicts: recorded.Conflicts}
}

// usablePart returns a proposal, which may be nil, with only the clusters whose export is in use.
func usablePart(proposal *v1alpha1.ResourceImport, offers withdrawal.Offers) *Agreement {
	if proposal == nil {
		return &Agreement{}
	}
	a := &Agreement{Service: *proposal.Spec.Service, Conflicts: proposal.Spec.Conflicts}
	for _, c := range proposal.Spec.Clusters {
		if offers[c.ClusterID].Verdict == withdrawal.Use {
			a.Clusters = append(a.Clusters, v1alpha1.Contributor{ClusterID: c.ClusterID, Ports: c.Ports})
		}
	}
	return a
}
