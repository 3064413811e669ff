// Package census has gauges that are counted from caches when they are scraped. They cost
// nothing in between, and leave no series behind for what is gone.
package census

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Counts are a gauge's values, by the value of its one label. That is "" if it has none.
type Counts map[string]float64

// Of returns Counts that are zero for some values, so that each series exists before it matters.
func Of[S ~string](values ...S) Counts {
	counts := Counts{}
	for _, value := range values {
		counts[string(value)] = 0
	}
	return counts
}

// One returns 1 for true.
func One(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Register adds a gauge with at most one label. count returns nil while it does not know.
func Register(name, help, label string, count func(context.Context) Counts) {
	g := gauge{count: count, labelled: label != ""}
	g.desc = prometheus.NewDesc(name, help, g.labels(label), nil)
	metrics.Registry.MustRegister(g)
}

type gauge struct {
	desc     *prometheus.Desc
	count    func(context.Context) Counts
	labelled bool
}

func (g gauge) labels(text string) []string {
	if !g.labelled {
		return nil
	}
	return []string{text}
}

func (g gauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g gauge) Collect(out chan<- prometheus.Metric) {
	// A cache that has not synced makes a read wait.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for value, count := range g.count(ctx) {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, count, g.labels(value)...)
	}
}
