package leadercache

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport"
)

// Proposal returns the cache's own ResourceImport of a Service, or nil if there is no sound one.
func (v *Cache) Proposal(ctx context.Context, service types.NamespacedName) (*v1alpha1.ResourceImport, error) {
	proposed, err := kube.Peek[v1alpha1.ResourceImport](ctx, v, v.Key(names.ServiceImport(service)))
	if proposed == nil || proposed.Spec.Service == nil || export.ValidateService(proposed.Spec.Service) != nil {
		return nil, err
	}
	return proposed, nil
}

// JudgeOffer is Judge for a cluster's export of a Service. listing is its part in the ResourceImport. Either may be nil.
func (v *Cache) JudgeOffer(clusterID string, service types.NamespacedName, export *v1alpha1.ResourceExport, listing *v1alpha1.Contributor, call enqueue.Callback) serviceimport.Offer {
	offer := serviceimport.Offer{
		Verdict: v.Judge(clusterID, names.ServiceExport(clusterID, service), withdrawal.Facts{Export: export, Listed: listing != nil}, call),
		Awaited: export != nil && !export.Spec.Withdrawn && listing == nil && export.Refusal() == nil,
		Current: listing.Merged(export),
	}
	if offer.Current && v.OldNews(export) {
		word := v.Heard(clusterID, call)
		offer.Current = word.Confirmed || word.Silent
	}
	return offer
}

// JudgeShard is Judge, but uses only a shard that is valid.
func (v *Cache) JudgeShard(clusterID, name string, c withdrawal.Facts, call enqueue.Callback) withdrawal.Verdict {
	verdict := v.Judge(clusterID, name, c, call)
	if verdict == withdrawal.Use && export.Validate(c.Export) != nil {
		return withdrawal.Retain // The leader is about to refuse it.
	}
	return verdict
}

// Unproven reports whether a shard, which may be nil, could be from a restored backup.
func (v *Cache) Unproven(shard *v1alpha1.ResourceExport, call enqueue.Callback) bool {
	return v.OldNews(shard) && !v.Heard(shard.Spec.ClusterID, call).Confirmed
}
