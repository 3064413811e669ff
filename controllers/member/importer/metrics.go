package importer

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

var lag = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
	Name: "atoll_member_propagation_lag_seconds", Help: "Time from a peer's publishing of a changed slice until it is written here, by the two clocks.",
	Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
})

func observeLag(shard *v1alpha1.ResourceExport) {
	if published, err := time.Parse(time.RFC3339Nano, shard.Annotations[v1alpha1.AnnotationPublishedAt]); err == nil {
		lag.Observe(max(time.Since(published).Seconds(), 0))
	}
}

// holds counts the held slices of each Service that has any.
type holds struct {
	mu     sync.Mutex
	counts map[types.NamespacedName]int
}

func newHolds() *holds {
	h := &holds{counts: map[types.NamespacedName]int{}}
	kube.RegisterGauge("atoll_member_slices_held", "Imported EndpointSlices that stay as they are, since their export is in doubt or out of reach.", "", func(context.Context) kube.GaugeValues {
		h.mu.Lock()
		defer h.mu.Unlock()
		var total int
		for _, count := range h.counts {
			total += count
		}
		return kube.GaugeValues{"": float64(total)}
	})
	return h
}

func (h *holds) note(service types.NamespacedName, count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts[service] = count; count == 0 {
		delete(h.counts, service)
	}
}
