package leader

import (
	"cmp"
	"context"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/leadercache"
)

func registerMetrics(s *store) {
	gauge := func(name, help, label string, known []string, count func(*leadercache.Cache, kube.GaugeValues)) {
		kube.RegisterGauge(name, help, label, func(context.Context) kube.GaugeValues {
			v, counts := s.Current(), kube.ZeroFor(known...)
			if v == nil {
				return nil
			}
			count(v, counts)
			return counts
		})
	}
	states, kinds, single := []string{"Pending", "Ready", "Unreachable", "Evicted", "Left"}, []string{"ClusterInfo", "Service", "Endpoints"}, []string{""}
	gauge("atoll_leader_members", "Members, by the leader's verdict.", "state", states, func(v *leadercache.Cache, counts kube.GaugeValues) {
		for _, member := range v.Members() {
			counts[string(cmp.Or(member.Status.State, v1alpha1.MemberPending))]++
		}
	})
	gauge("atoll_leader_exports", "ResourceExports that are not withdrawn.", "kind", kinds, func(v *leadercache.Cache, counts kube.GaugeValues) {
		for _, export := range v.AllExports() {
			counts[string(export.Spec.Kind)] += kube.OneIf(!export.Spec.Withdrawn)
		}
	})
	gauge("atoll_leader_exports_refused", "ResourceExports that the leader refuses.", "", single, func(v *leadercache.Cache, counts kube.GaugeValues) {
		for _, export := range v.AllExports() {
			counts[""] += kube.OneIf(export.Refusal() != nil)
		}
	})
	gauge("atoll_leader_imports", "ResourceImports.", "kind", kinds[:2], func(v *leadercache.Cache, counts kube.GaugeValues) {
		for _, agreed := range v.AllImports() {
			counts[string(agreed.Spec.Kind)]++
		}
	})
	gauge("atoll_leader_conflicts", "Services whose exports disagree.", "", single, func(v *leadercache.Cache, counts kube.GaugeValues) {
		for _, agreed := range v.AllImports() {
			counts[""] += kube.OneIf(len(agreed.Spec.Conflicts) > 0)
		}
	})
}
