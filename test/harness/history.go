package harness

import (
	"context"
	"maps"
	"slices"
	"sync"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
)

// History watches what Routed returns, from now until ctx ends or the API server
// restarts. The result returns every state that it has been in, in order.
func History(ctx context.Context, c *sandbox.Cluster, namespace, service string) (func() [][]string, error) {
	return HistoryOf(ctx, c, namespace, names.DerivedService(service))
}

// HistoryOf is History for the ready addresses behind any Service.
func HistoryOf(ctx context.Context, c *sandbox.Cluster, namespace, service string) (func() [][]string, error) {
	scope := []client.ListOption{
		client.InNamespace(namespace),
		client.MatchingLabels{discoveryv1.LabelServiceName: service},
	}
	var list discoveryv1.EndpointSliceList
	if err := c.Client.List(ctx, &list, scope...); err != nil {
		return nil, err
	}
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
	w, err := c.Client.Watch(ctx, &list, append(scope, from)...)
	if err != nil {
		return nil, err
	}

	var mu sync.Mutex
	var states [][]string
	bySlice := map[string][]string{}
	record := func() {
		mu.Lock()
		defer mu.Unlock()
		states = append(states, slices.Concat(slices.Collect(maps.Values(bySlice))...))
	}
	for i := range list.Items {
		bySlice[list.Items[i].Name] = inUse(&list.Items[i])
	}
	record()
	go func() {
		for e := range w.ResultChan() {
			if slice, ok := e.Object.(*discoveryv1.EndpointSlice); ok {
				bySlice[slice.Name] = inUse(slice)
				if e.Type == watch.Deleted {
					delete(bySlice, slice.Name)
				}
				record()
			}
		}
	}()
	return func() [][]string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(states)
	}, nil
}

// inUse leaves out a slice that has given up all its ports.
func inUse(slice *discoveryv1.EndpointSlice) []string {
	if len(slice.Ports) == 0 && endpoints.YieldsPorts(slice) {
		return nil
	}
	return ReadyAddresses(slice)
}
