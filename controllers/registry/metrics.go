package registry

import (
	"context"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/kube"
)

// counters count what one replica has answered.
type counters struct {
	registrations, renewals prometheus.Counter
	refusals                *prometheus.CounterVec
}

func registerMetrics(cache client.Reader, store *records.Store) *counters {
	kube.RegisterGauge("atoll_registry_records", "LeasedEndpoints in the cluster.", "",
		func(ctx context.Context) kube.GaugeValues {
			var list v1alpha1.LeasedEndpointList
			if err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
				return nil
			}
			return kube.GaugeValues{"": float64(len(list.Items))}
		})
	with := promauto.With(metrics.Registry)
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "atoll_registry_expiries_total",
		Help: "Records that this replica has deleted, since they were not renewed.",
	}, func() float64 { return float64(store.Reaped()) })
	c := &counters{
		registrations: with.NewCounter(prometheus.CounterOpts{
			Name: "atoll_registry_registrations_total",
			Help: "Calls of Register that made a record.",
		}),
		renewals: with.NewCounter(prometheus.CounterOpts{
			Name: "atoll_registry_renewals_total",
			Help: "Calls of Register that renewed a record.",
		}),
		refusals: with.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_registry_refusals_total",
			Help: "Calls that were answered with an error.",
		}, []string{"code"}),
	}
	for _, code := range []connect.Code{
		connect.CodeInvalidArgument, connect.CodeUnauthenticated, connect.CodePermissionDenied, connect.CodeNotFound,
		connect.CodeFailedPrecondition, connect.CodeResourceExhausted, connect.CodeUnavailable,
	} {
		c.refusals.WithLabelValues(code.String()) // A rate misses the first count of a series that begins with it.
	}
	return c
}

func (c *counters) refused(code connect.Code) { c.refusals.WithLabelValues(code.String()).Inc() }

func (c *counters) registered(renewal bool) {
	if renewal {
		c.renewals.Inc()
		return
	}
	c.registrations.Inc()
}
