package leadercache

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// Published returns the cache's own objects for one Service. It leaves out
// an invalid ResourceImport, and exports under a wrong name.
func (c *Cache) Published(ctx context.Context, service types.NamespacedName) (withdrawal.Published, error) {
	published := withdrawal.Published{
		Key:      service,
		Services: map[string]*v1alpha1.ResourceExport{},
		Shards:   map[string]*v1alpha1.ResourceExport{},
	}
	// The import is read first: an export that it lists is then rarely missing.
	proposal, err := kube.Peek[v1alpha1.ResourceImport](ctx, c, c.Key(names.ServiceImport(service)))
	if proposal != nil && proposal.Spec.Service != nil && export.ValidateService(proposal.Spec.Service) == nil {
		published.Proposal = proposal
	}
	for _, e := range c.Exports(OfService(service)) {
		switch {
		case !export.WellNamed(e):
		case e.Spec.Kind == v1alpha1.KindService:
			published.Services[e.Spec.ClusterID] = e
		default:
			published.Shards[e.Name] = e
		}
	}
	return published, err
}
