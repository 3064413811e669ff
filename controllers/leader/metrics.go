package leader

import (
	"cmp"
	"context"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/census"
	"atoll.dev/atoll/internal/view"
)

func registerMetrics(s *store) {
	gauge := func(name, help, label string, known []string, count func(*view.View, census.Counts)) {
		census.Register(name, help, label, func(context.Context) census.Counts {
			v, counts := s.Current(), census.Of(known...)
			if v == nil {
				return nil
			}
			count(v, counts)
			return counts
		})
	}
	states, kinds, single := []string{"Pending", "Ready", "Unreachable", "Evicted", "Left"}, []string{"ClusterInfo", "Service", "Endpoints"}, []string{""}
	gauge("atoll_leader_members", "Members, by the leader's verdict.", "state", states, func(v *view.View, counts census.Counts) {
		for _, member := range v.Members() {
			counts[string(cmp.Or(member.Status.State, v1alpha1.MemberPending))]++
		}
	})
	gauge("atoll_leader_exports", "ResourceExports that are not withdrawn.", "kind", kinds, func(v *view.View, counts census.Counts) {
		for _, export := range v.AllExports() {
			counts[string(export.Spec.Kind)] += census.One(!export.Spec.Withdrawn)
		}
	})
	gauge("atoll_leader_exports_refused", "ResourceExports that the leader refuses.", "", single, func(v *view.View, counts census.Counts) {
		for _, export := range v.AllExports() {
			counts[""] += census.One(export.Refusal() != nil)
		}
	})
	gauge("atoll_leader_imports", "ResourceImports.", "kind", kinds[:2], func(v *view.View, counts census.Counts) {
		for _, agreed := range v.AllImports() {
			counts[string(agreed.Spec.Kind)]++
		}
	})
	gauge("atoll_leader_conflicts", "Services whose exports disagree.", "", single, func(v *view.View, counts census.Counts) {
		for _, agreed := range v.AllImports() {
			counts[""] += census.One(len(agreed.Spec.Conflicts) > 0)
		}
	})
}
