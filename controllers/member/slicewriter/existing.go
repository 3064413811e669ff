package slicewriter

import (
	"context"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/names"
)

// existingSlices are the slices of one Service that may be written, and the names that are left for more.
type existingSlices struct {
	*reconciler
	service types.NamespacedName
	// byName has them with all their ports, and stored as they are.
	byName, stored map[string]*discoveryv1.EndpointSlice
	// next is the lowest number that may be free.
	next int
}

// listSlices returns a Service's slices, with those that we have made and the cache has yet to show.
func (r *reconciler) listSlices(ctx context.Context, service types.NamespacedName) (*existingSlices, error) {
	e := &existingSlices{reconciler: r, service: service}
	e.byName, e.stored = map[string]*discoveryv1.EndpointSlice{}, map[string]*discoveryv1.EndpointSlice{}
	for _, cached := range r.byService.Get(service.String()) {
		slice, err := r.writer.Fresh(ctx, client.ObjectKeyFromObject(cached), cached)
		if err != nil {
			return nil, err
		}
		e.add(slice)
	}
	// Those that the cache lacks took the lowest free numbers, so the search for a free name finds them.
	_, err := e.takeFreeName(ctx)
	e.next-- // That name is not used yet.
	return e, err
}

func (e *existingSlices) add(slice *discoveryv1.EndpointSlice) {
	if slice != nil && e.writer.Obstacle(slice) == nil && e.byName[slice.Name] == nil {
		e.byName[slice.Name], e.stored[slice.Name] = endpoints.WithAllPorts(slice), slice
	}
}

// takeFreeName returns the next name that nothing has, so neither another's slice nor a stuck one is in the way.
// It adds the slices that it passes.
func (e *existingSlices) takeFreeName(ctx context.Context) (string, error) {
	for {
		name := names.PackedSlice(e.service.Name, e.source.Name, e.next)
		e.next++
		slice, err := e.writer.Read(ctx, client.ObjectKey{Namespace: e.service.Namespace, Name: name})
		if slice == nil {
			return name, err
		}
		e.add(slice)
	}
}
