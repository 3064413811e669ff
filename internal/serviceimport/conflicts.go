package serviceimport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/problem"
)

// A property is something on which the exports of a Service should agree.
type property struct {
	name   string
	reason mcs.ServiceExportConditionReason
	same   func(a, b *v1alpha1.ServiceOffer) bool
	// outcome is what comes of a difference. By default the oldest export decides.
	outcome string
}

var properties = []property{{
	name:   "type (headless or not)",
	reason: mcs.ServiceExportReasonTypeConflict,
	same:   func(a, b *v1alpha1.ServiceOffer) bool { return a.Type == b.Type },
}, {
	name:   "ports",
	reason: mcs.ServiceExportReasonPortConflict,
	same: func(a, b *v1alpha1.ServiceOffer) bool {
		return equality.Semantic.DeepEqual(sortedByName(a.Ports), sortedByName(b.Ports))
	},
	outcome: "each port reaches only the clusters that have it, and the oldest export decides the number of a name",
}, {
	name:   "sessionAffinity",
	reason: mcs.ServiceExportReasonSessionAffinityConflict,
	same:   func(a, b *v1alpha1.ServiceOffer) bool { return a.SessionAffinity == b.SessionAffinity },
}, {
	name:   "sessionAffinityConfig",
	reason: mcs.ServiceExportReasonSessionAffinityConfigConflict,
	same: func(a, b *v1alpha1.ServiceOffer) bool {
		// Where the affinity itself differs, one conflict is enough.
		return a.SessionAffinity != b.SessionAffinity ||
			equality.Semantic.DeepEqual(a.SessionAffinityConfig, b.SessionAffinityConfig)
	},
}, {
	name:   "internalTrafficPolicy",
	reason: mcs.ServiceExportReasonInternalTrafficPolicyConflict,
	same:   func(a, b *v1alpha1.ServiceOffer) bool { return a.InternalTrafficPolicy == b.InternalTrafficPolicy },
}, {
	name:   "trafficDistribution",
	reason: mcs.ServiceExportReasonTrafficDistributionConflict,
	same:   func(a, b *v1alpha1.ServiceOffer) bool { return a.TrafficDistribution == b.TrafficDistribution },
}, {
	name:   "exportedLabels",
	reason: mcs.ServiceExportReasonLabelsConflict,
	same:   func(a, b *v1alpha1.ServiceOffer) bool { return crossAlike(a.Labels, b.Labels) },
}, {
	name:   "exportedAnnotations",
	reason: mcs.ServiceExportReasonAnnotationsConflict,
	same:   func(a, b *v1alpha1.ServiceOffer) bool { return crossAlike(a.Annotations, b.Annotations) },
}, {
	name:    v1alpha1.AnnotationPrefer,
	reason:  v1alpha1.ReasonPreferenceConflict,
	same:    func(a, b *v1alpha1.ServiceOffer) bool { return a.Prefer == b.Prefer },
	outcome: "the oldest export decides, also if it has no list",
}, {
	name:    v1alpha1.AnnotationWeights,
	reason:  v1alpha1.ReasonWeightsConflict,
	same:    func(a, b *v1alpha1.ServiceOffer) bool { return a.Weights == b.Weights },
	outcome: "the oldest export decides, also if it has none",
}, {
	name:   "ipFamilies",
	reason: mcs.ServiceExportReasonIPFamilyConflict,
	same: func(a, b *v1alpha1.ServiceOffer) bool {
		return slices.Equal(slices.Sorted(slices.Values(a.IPFamilies)), slices.Sorted(slices.Values(b.IPFamilies)))
	},
	outcome: "each family reaches only the clusters that have it",
}}

func crossAlike(a, b map[string]string) bool {
	return maps.Equal(export.Crossing(a), export.Crossing(b))
}

func sortedByName(ports []mcs.ServicePort) []mcs.ServicePort {
	return slices.SortedFunc(slices.Values(ports), func(a, b mcs.ServicePort) int {
		return cmp.Compare(a.Name, b.Name)
	})
}

// conflicts compares each export with the first, which is the oldest.
func conflicts(exports []*v1alpha1.ResourceExport) (found []v1alpha1.Conflict) {
	oldest := exports[0].Spec
	for _, p := range properties {
		var others []string
		for _, export := range exports[1:] {
			if !p.same(oldest.Service, export.Spec.Service) {
				others = append(others, export.Spec.ClusterID)
			}
		}
		if len(others) > 0 {
			message := fmt.Sprintf("%s (oldest) and %s differ in %s: %s",
				oldest.ClusterID, problem.Few(others, ", "), p.name, cmp.Or(p.outcome, "the oldest export decides"))
			found = append(found, v1alpha1.Conflict{Reason: p.reason, Message: message})
		}
	}
	return found
}

// tooManyPorts names as many of the ports that were left out as a message has room for.
func tooManyPorts(leftOut []string) v1alpha1.Conflict {
	return v1alpha1.Conflict{Reason: v1alpha1.ReasonTooManyPorts, Message: fmt.Sprintf(
		"a Service has at most %d ports in all its exports together, so %d are left out and get no traffic: %.900s",
		v1alpha1.MaxPorts, len(leftOut), strings.Join(leftOut, ", "))}
}
