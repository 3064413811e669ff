package leader

import (
	"cmp"
	"context"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/leadercache"
)

// counter adds what a cache holds to a gauge's values.
type counter func(*leadercache.Cache, kube.GaugeValues)

func registerMetrics(s *store) {
	s.registerGauge("atoll_leader_members", "Members, by the leader's verdict.", countMembers,
		"state", "Pending", "Ready", "Unreachable", "Evicted", "Left")
	s.registerGauge("atoll_leader_member_drained", "1 while a member is drained.", countDrained, "member")
	s.registerGauge("atoll_leader_exports", "ResourceExports that are not withdrawn.", countExports,
		"kind", "ClusterInfo", "Service", "Endpoints")
	s.registerGauge("atoll_leader_imports", "ResourceImports.", countImports,
		"kind", "ClusterInfo", "Service")
	s.registerGauge("atoll_leader_exports_refused", "ResourceExports that the leader refuses.", countRefused, "", "")
	s.registerGauge("atoll_leader_conflicts", "Services whose exports disagree.", countConflicts, "", "")
	s.registerGauge("atoll_leader_quota_used_ratio", "How much of its quota a member uses.", s.countQuotas, "member")
}

// registerGauge adds a gauge that has a series for each of its label's values, while the cache is synced.
// A gauge without a label has the label "", with the one value "".
func (s *store) registerGauge(name, help string, count counter, label string, values ...string) {
	kube.RegisterGauge(name, help, label, func(context.Context) kube.GaugeValues {
		cache := s.Current()
		if cache == nil {
			return nil
		}
		counts := kube.ZeroFor(values...)
		count(cache, counts)
		return counts
	})
}

func countMembers(cache *leadercache.Cache, counts kube.GaugeValues) {
	for _, member := range cache.Members() {
		counts[string(cmp.Or(member.Status.State, v1alpha1.MemberPending))]++
	}
}

func countDrained(cache *leadercache.Cache, counts kube.GaugeValues) {
	for _, member := range cache.Members() {
		counts[member.Name] = kube.OneIf(member.Spec.Drained)
	}
}

func countExports(cache *leadercache.Cache, counts kube.GaugeValues) {
	for _, export := range cache.AllExports() {
		counts[string(export.Spec.Kind)] += kube.OneIf(!export.Spec.Withdrawn)
	}
}

func countImports(cache *leadercache.Cache, counts kube.GaugeValues) {
	for _, agreed := range cache.AllImports() {
		counts[string(agreed.Spec.Kind)]++
	}
}

func countRefused(cache *leadercache.Cache, counts kube.GaugeValues) {
	for _, export := range cache.AllExports() {
		counts[""] += kube.OneIf(export.Refusal() != nil)
	}
}

func countConflicts(cache *leadercache.Cache, counts kube.GaugeValues) {
	for _, agreed := range cache.AllImports() {
		counts[""] += kube.OneIf(len(agreed.Spec.Conflicts) > 0)
	}
}

func (s *store) countQuotas(cache *leadercache.Cache, counts kube.GaugeValues) {
	usages := s.meter.Measure(cache.AllExports())
	for _, member := range cache.Members() {
		counts[member.Name] = usages[member.Name].Fraction(member)
	}
}
