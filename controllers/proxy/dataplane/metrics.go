package dataplane

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	labelPeer    = "peer"
	labelService = "service"
)

// The values of the label "direction".
const (
	outbound = "outbound"
	inbound  = "inbound"
)

// Why a connection fails, besides the values of wire.Refusal.
const (
	reasonIdle  = "Idle"
	reasonReset = "Reset"
)

// Why someone is not let in at all.
const (
	reasonUnknownKey    = "UnknownKey"
	reasonBadHandshake  = "BadHandshake"
	reasonForeignClient = "ForeignClient"
)

type metrics struct {
	connections, bytes, errors *prometheus.CounterVec
	open, links                *prometheus.GaugeVec
	dials                      *prometheus.SummaryVec
	listeners                  prometheus.Gauge
	limitRefusals, refusals    *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	by := func(more ...string) []string { return append([]string{"direction", labelPeer, labelService}, more...) }
	m := &metrics{
		connections: with.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_proxy_connections_total",
			Help: "TCP connections and UDP flows that were carried.",
		}, by()),
		open: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "atoll_proxy_connections",
			Help: "TCP connections and UDP flows that are open.",
		}, by()),
		bytes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_proxy_bytes_total",
			Help: "Payload that was sent to a peer, or received from it.",
		}, by("flow")),
		errors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_proxy_errors_total",
			Help: "Connections and flows that were refused, or cut short.",
		}, by("reason")),
		dials: with.NewSummaryVec(prometheus.SummaryOpts{
			Name: "atoll_proxy_dial_duration_seconds",
			Help: "Time until a connection or a flow had reached its endpoint.",
		}, by()),
		links: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "atoll_proxy_links",
			Help: "Links to a peer that answer.",
		}, []string{labelPeer}),
		listeners: with.NewGauge(prometheus.GaugeOpts{
			Name: "atoll_proxy_listeners",
			Help: "Ports on which this replica listens for imported Services.",
		}),
		limitRefusals: with.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_proxy_limit_refusals_total",
			Help: "Times that something was refused, since a limit was reached.",
		}, []string{"limit"}),
		refusals: with.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_proxy_refusals_total",
			Help: "Links and clients that were not let in.",
		}, []string{"reason"}),
	}
	for _, reason := range []string{reasonUnknownKey, reasonBadHandshake, reasonForeignClient} {
		m.refusals.WithLabelValues(reason) // Each series exists before it matters.
	}
	return m
}

func (m *metrics) newLimit(name string, most int) *limit {
	return &limit{most: int64(most), refusals: m.limitRefusals.WithLabelValues(name)}
}

// forget drops the series that have some labels.
func (m *metrics) forget(labels prometheus.Labels) {
	m.connections.DeletePartialMatch(labels)
	m.open.DeletePartialMatch(labels)
	m.bytes.DeletePartialMatch(labels)
	m.errors.DeletePartialMatch(labels)
	m.dials.DeletePartialMatch(labels)
	m.links.DeletePartialMatch(labels)
}

// meter counts for one connection or flow. Its service is empty unless that
// is imported or exported here, so that no peer can make up series.
type meter struct {
	metrics                  *metrics
	direction, peer, service string
}

func (m meter) fail(reason string) {
	m.metrics.errors.WithLabelValues(m.direction, m.peer, m.service, reason).Inc()
}

// traffic counts for one that has reached its endpoint.
type traffic struct {
	meter
	open           prometheus.Gauge
	sent, received prometheus.Counter
}

// begin must be followed by end.
func (m meter) begin(dialledAt time.Time) *traffic {
	m.metrics.dials.WithLabelValues(m.direction, m.peer, m.service).Observe(time.Since(dialledAt).Seconds())
	m.metrics.connections.WithLabelValues(m.direction, m.peer, m.service).Inc()
	t := &traffic{
		meter:    m,
		open:     m.metrics.open.WithLabelValues(m.direction, m.peer, m.service),
		sent:     m.metrics.bytes.WithLabelValues(m.direction, m.peer, m.service, "sent"),
		received: m.metrics.bytes.WithLabelValues(m.direction, m.peer, m.service, "received"),
	}
	t.open.Inc()
	return t
}

func (t *traffic) end() { t.open.Dec() }
