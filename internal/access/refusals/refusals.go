// Package refusals counts and logs the calls that a member does not admit. Its agents and its proxies both use it.
package refusals

import (
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
)

// logEvery is the least time between two lines about one caller and one Service.
const logEvery = time.Minute

const labelService = "service"

// Recorder is safe for concurrent use.
type Recorder struct {
	total  *prometheus.CounterVec
	log    logr.Logger
	logged *cache.Expiring
}

// NewRecorder registers the metric.
func NewRecorder(registry prometheus.Registerer, log logr.Logger) *Recorder {
	total := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "atoll_access_refusals_total",
		Help: "Calls from a member that is not admitted: a proxy's connections, or an agent's packets.",
	}, []string{"caller", labelService})
	return &Recorder{total: total, log: log, logged: cache.NewExpiring()}
}

// Add notes some refusals. The caller is a member and the Service is exported, so no peer can make up a series.
func (r *Recorder) Add(caller string, service types.NamespacedName, count uint64) {
	r.total.WithLabelValues(caller, service.String()).Add(float64(count))
	pair := [2]string{caller, service.String()}
	if _, recently := r.logged.Get(pair); !recently {
		r.logged.Set(pair, true, logEvery)
		r.log.Info("Refused a caller that the ServiceExport does not admit", "caller", caller, "service", pair[1])
	}
}

// Forget drops the series of a Service that is no longer exported.
func (r *Recorder) Forget(service types.NamespacedName) {
	r.total.DeletePartialMatch(prometheus.Labels{labelService: service.String()})
}
