package importer

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"atoll.dev/atoll/apis/v1alpha1"
)

// propagationLag measures how long the shards take to arrive.
type propagationLag struct{ seconds prometheus.Histogram }

func newPropagationLag() propagationLag {
	return propagationLag{promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "atoll_member_propagation_lag_seconds",
		Help:    "Time from a peer's publishing of a changed slice until it is written here, by the two clocks.",
		Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
	})}
}

func (l propagationLag) observe(shard *v1alpha1.ResourceExport) {
	if published, err := time.Parse(time.RFC3339Nano, shard.Annotations[v1alpha1.AnnotationPublishedAt]); err == nil {
		l.seconds.Observe(max(time.Since(published).Seconds(), 0))
	}
}

// retainedSlices counts the retained slices of each Service that has any.
type retainedSlices struct {
	total prometheus.Gauge

	mu     sync.Mutex
	counts map[types.NamespacedName]int
}

func newRetainedSlices() *retainedSlices {
	return &retainedSlices{
		total: promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
			Name: "atoll_member_slices_held",
			Help: "Imported EndpointSlices that are retained, " +
				"since their export is absent, unconfirmed or out of reach.",
		}),
		counts: map[types.NamespacedName]int{},
	}
}

func (r *retainedSlices) set(service types.NamespacedName, count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.total.Add(float64(count - r.counts[service]))
	r.counts[service] = count
	if count == 0 {
		delete(r.counts, service)
	}
}
