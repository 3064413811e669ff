package serviceimport

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"atoll.dev/atoll/apis/v1alpha1"
)

// oldestFirst orders the exports of a Service, and returns the order to store. existing may be nil.
//
// A member states the age of its own export, so that cannot be what puts it before others. Those that the leader has
// seen keep their order, also while they are absent, and a newcomer comes after them. It passes an export only if
// that names it as older, as happens when the leader has lost the order together with the newcomer's export.
func oldestFirst(
	exports []*v1alpha1.ResourceExport, existing *v1alpha1.ResourceImport,
) (ordered []*v1alpha1.ResourceExport, seen []v1alpha1.Exporter) {
	present := map[string]*v1alpha1.ResourceExport{}
	for _, export := range exports {
		present[export.Spec.ClusterID] = export
	}

	newcomers := maps.Clone(present)
	for _, exporter := range seenIn(existing) {
		switch export := present[exporter.ClusterID]; {
		case export == nil:
			seen = append(seen, exporter)
		case exporter.SourceUID == export.Spec.SourceUID, exporter.SourceUID == "":
			seen = append(seen, exporterOf(export))
			delete(newcomers, exporter.ClusterID)
		} // Otherwise its ServiceExport was deleted and made again, and is a newcomer.
	}
	for _, newcomer := range slices.SortedFunc(maps.Values(newcomers), byArrival) {
		place := slices.IndexFunc(seen, func(e v1alpha1.Exporter) bool {
			return yields(present[e.ClusterID], newcomer)
		})
		if place < 0 {
			place = len(seen)
		}
		seen = slices.Insert(seen, place, exporterOf(newcomer))
	}

	absent := func(e v1alpha1.Exporter) bool { return present[e.ClusterID] == nil }
	if len(seen) > v1alpha1.MaxExporters {
		seen = slices.DeleteFunc(seen, absent)
	}
	for _, exporter := range seen {
		if !absent(exporter) {
			ordered = append(ordered, present[exporter.ClusterID])
		}
	}
	return ordered, seen
}

// seenIn returns the order in a ResourceImport, which may be nil. One that has stored none has its clusters in order.
func seenIn(existing *v1alpha1.ResourceImport) (seen []v1alpha1.Exporter) {
	spec := cmp.Or(existing, &v1alpha1.ResourceImport{}).Spec
	if len(spec.Seen) > 0 {
		return spec.Seen
	}
	for _, c := range spec.Clusters {
		seen = append(seen, v1alpha1.Exporter{ClusterID: c.ClusterID})
	}
	return seen
}

func exporterOf(export *v1alpha1.ResourceExport) v1alpha1.Exporter {
	return v1alpha1.Exporter{ClusterID: export.Spec.ClusterID, SourceUID: export.Spec.SourceUID}
}

// yields reports whether export, which may be nil, gives its place to a newcomer.
func yields(export, newcomer *v1alpha1.ResourceExport) bool {
	return export != nil &&
		slices.Contains(export.Spec.Service.OlderExporters, newcomer.Spec.ClusterID) &&
		!newcomer.Spec.Service.ExportedAt.After(export.Spec.Service.ExportedAt.Time)
}

func byArrival(a, b *v1alpha1.ResourceExport) int {
	return cmp.Or(
		arrival(a).Compare(arrival(b)),
		a.Spec.Service.ExportedAt.Compare(b.Spec.Service.ExportedAt.Time),
		cmp.Compare(a.Spec.ClusterID, b.Spec.ClusterID),
	)
}

// arrival is the time that an export states, but no earlier than when the leader's API server stored it.
func arrival(export *v1alpha1.ResourceExport) time.Time {
	if stated := export.Spec.Service.ExportedAt; stated.After(export.CreationTimestamp.Time) {
		return stated.Time
	}
	return export.CreationTimestamp.Time
}

// OlderThan returns the clusters that come before one in the Agreement, which may be nil. If it is not there, all do.
func (a *Agreement) OlderThan(clusterID string) (older []string) {
	for _, c := range cmp.Or(a, &Agreement{}).Clusters {
		if c.ClusterID == clusterID {
			break
		}
		older = append(older, c.ClusterID)
	}
	return older
}
