package kube

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// GaugeValues are a gauge's values, by the value of its one label. That is "" if it has none.
type GaugeValues map[string]float64

// ZeroFor returns GaugeValues that are zero for some label values, so that each series exists before it matters.
func ZeroFor[S ~string](values ...S) GaugeValues {
	counts := GaugeValues{}
	for _, value := range values {
		counts[string(value)] = 0
	}
	return counts
}

// OneIf returns 1 for true.
func OneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// RegisterGauge adds a gauge with at most one label. count returns nil while it does not know.
// It is called at each scrape, so the gauge costs nothing in between, and leaves no series behind for what is gone.
func RegisterGauge(name, help, label string, count func(context.Context) GaugeValues) {
	desc := prometheus.NewDesc(name, help, strings.Fields(label), nil)
	metrics.Registry.MustRegister(gauge{desc: desc, count: count, labelled: label != ""})
}

type gauge struct {
	desc     *prometheus.Desc
	count    func(context.Context) GaugeValues
	labelled bool
}

func (g gauge) labelValues(value string) []string {
	if !g.labelled {
		return nil
	}
	return []string{value}
}

func (g gauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g gauge) Collect(out chan<- prometheus.Metric) {
	// A cache that has not synced makes a read wait.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for value, count := range g.count(ctx) {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, count, g.labelValues(value)...)
	}
}
