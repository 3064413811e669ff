package view

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/exports"
	"atoll.dev/atoll/internal/hold"
	"atoll.dev/atoll/internal/imports"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/wake"
)

// Proposal returns the cache's own ResourceImport of a Service, or nil if there is no sound one.
func (v *View) Proposal(ctx context.Context, service types.NamespacedName) (*v1alpha1.ResourceImport, error) {
	proposed, err := converge.Peek[v1alpha1.ResourceImport](ctx, v, v.Key(names.ServiceImport(service)))
	if proposed == nil || proposed.Spec.Service == nil || exports.ValidateService(proposed.Spec.Service) != nil {
		return nil, err
	}
	return proposed, nil
}

// JudgeOffer is Judge for a cluster's export of a Service. listing is its part in the ResourceImport. Either may be nil.
func (v *View) JudgeOffer(clusterID string, service types.NamespacedName, export *v1alpha1.ResourceExport, listing *v1alpha1.Contributor, call wake.Call) imports.Offer {
	offer := imports.Offer{
		Verdict: v.Judge(clusterID, names.ServiceExport(clusterID, service), hold.Case{Export: export, Listed: listing != nil}, call),
		Awaited: export != nil && !export.Spec.Withdrawn && listing == nil && export.Refusal() == nil,
		Current: listing.Merged(export),
	}
	if offer.Current && v.OldNews(export) {
		word := v.Heard(clusterID, call)
		offer.Current = word.Vouched || word.Silent
	}
	return offer
}

// JudgeShard is Judge, but uses only a shard that is valid.
func (v *View) JudgeShard(clusterID, name string, c hold.Case, call wake.Call) hold.Verdict {
	verdict := v.Judge(clusterID, name, c, call)
	if verdict == hold.Use && exports.Validate(c.Export) != nil {
		return hold.Keep // The leader is about to refuse it.
	}
	return verdict
}

// Unproven reports whether a shard, which may be nil, could be from a restored backup.
func (v *View) Unproven(shard *v1alpha1.ResourceExport, call wake.Call) bool {
	return v.OldNews(shard) && !v.Heard(shard.Spec.ClusterID, call).Vouched
}
