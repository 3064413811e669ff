package leadercache

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// Published returns the cache's own objects for one Service.
func (c *Cache) Published(ctx context.Context, service types.NamespacedName) (withdrawal.Published, error) {
	// The import is read first: an export that it lists is then rarely missing.
	proposal, err := kube.Peek[v1alpha1.ResourceImport](ctx, c, c.Key(names.ServiceImport(service)))
	return withdrawal.NewPublished(service, proposal, c.Exports(OfService(service))), err
}
