package serviceimport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/problem"
)

// A property is something on which the exports of a Service should agree.
type property struct {
	name   string
	reason mcs.ServiceExportConditionReason
	// values are what an export has, by what a message calls each.
	values func(*v1alpha1.ServiceOffer) map[string]string
	// outcome is what comes of a difference, given the oldest export's cluster. By default its value holds.
	outcome func(oldest string) string
}

var properties = []property{{
	name:   "type (headless or not)",
	reason: mcs.ServiceExportReasonTypeConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return single(o.Type) },
}, {
	name:   "ports",
	reason: mcs.ServiceExportReasonPortConflict,
	values: portValues,
	outcome: func(oldest string) string {
		return "each port reaches only the clusters that have it, and " + oldest + "'s number for a name holds"
	},
}, {
	name:   "sessionAffinity",
	reason: mcs.ServiceExportReasonSessionAffinityConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return single(o.SessionAffinity) },
}, {
	name:   "sessionAffinityConfig",
	reason: mcs.ServiceExportReasonSessionAffinityConfigConflict,
	values: affinityValues,
}, {
	name:   "internalTrafficPolicy",
	reason: mcs.ServiceExportReasonInternalTrafficPolicyConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return single(o.InternalTrafficPolicy) },
}, {
	name:   "trafficDistribution",
	reason: mcs.ServiceExportReasonTrafficDistributionConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return single(o.TrafficDistribution) },
}, {
	name:   "exportedLabels",
	reason: mcs.ServiceExportReasonLabelsConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return quoted(export.Crossing(o.Labels)) },
}, {
	name:   "exportedAnnotations",
	reason: mcs.ServiceExportReasonAnnotationsConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return quoted(export.Crossing(o.Annotations)) },
}, {
	name:   v1alpha1.AnnotationPrefer,
	reason: v1alpha1.ReasonPreferenceConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return single(o.Prefer) },
}, {
	name:   v1alpha1.AnnotationWeights,
	reason: v1alpha1.ReasonWeightsConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string { return single(o.Weights) },
}, {
	name:   "ipFamilies",
	reason: mcs.ServiceExportReasonIPFamilyConflict,
	values: func(o *v1alpha1.ServiceOffer) map[string]string {
		return single(fmt.Sprint(slices.Sorted(slices.Values(o.IPFamilies))))
	},
	outcome: func(string) string { return "each family reaches only the clusters that have it" },
}}

func single[T ~string](value T) map[string]string { return map[string]string{"it": string(value)} }

func quoted(values map[string]string) map[string]string {
	values = maps.Clone(values)
	for key, value := range values {
		values[key] = strconv.Quote(value)
	}
	return values
}

func portValues(o *v1alpha1.ServiceOffer) map[string]string {
	values := map[string]string{}
	for _, port := range o.Ports {
		value := fmt.Sprintf("%d/%s", port.Port, port.Protocol)
		if port.AppProtocol != nil {
			value += " with appProtocol " + *port.AppProtocol
		}
		values[cmp.Or(port.Name, "the unnamed port")] = value
	}
	return values
}

func affinityValues(o *v1alpha1.ServiceOffer) map[string]string {
	switch config := o.SessionAffinityConfig; {
	case config == nil:
		return nil
	case config.ClientIP == nil || config.ClientIP.TimeoutSeconds == nil:
		return single("empty")
	default:
		return map[string]string{"timeoutSeconds": fmt.Sprint(*config.ClientIP.TimeoutSeconds)}
	}
}

// differences tells how another export differs from the oldest: "http is 80/TCP in east and 81/TCP in west".
func (p property) differences(oldest, other *v1alpha1.ResourceExportSpec) (found []string) {
	affinityDiffers := oldest.Service.SessionAffinity != other.Service.SessionAffinity
	if p.reason == mcs.ServiceExportReasonSessionAffinityConfigConflict && affinityDiffers {
		return nil // One conflict is enough.
	}
	a, b := p.values(oldest.Service), p.values(other.Service)
	for _, name := range sets.List(sets.KeySet(a).Union(sets.KeySet(b))) {
		if a[name] != b[name] {
			found = append(found, fmt.Sprintf("%s is %.80s in %s and %.80s in %s",
				name, cmp.Or(a[name], "absent"), oldest.ClusterID, cmp.Or(b[name], "absent"), other.ClusterID))
		}
	}
	return found
}

// conflicts compares each export with the first, which is the oldest.
func conflicts(exports []*v1alpha1.ResourceExport) (found []v1alpha1.Conflict) {
	oldest := &exports[0].Spec
	for _, p := range properties {
		var others, details []string
		for _, export := range exports[1:] {
			if differences := p.differences(oldest, &export.Spec); differences != nil {
				others = append(others, export.Spec.ClusterID)
				details = append(details, differences...)
			}
		}
		if others == nil {
			continue
		}
		outcome := "the oldest export decides, so " + oldest.ClusterID + "'s holds"
		if p.outcome != nil {
			outcome = p.outcome(oldest.ClusterID)
		}
		// The limit on the details keeps the message within the 1,024 characters of its field.
		found = append(found, v1alpha1.Conflict{Reason: p.reason, Message: fmt.Sprintf(
			"%s (oldest) and %s differ in %s (%.500s): %s",
			oldest.ClusterID, problem.Few(others, ", "), p.name, problem.Few(details, "; "), outcome)})
	}
	return found
}

// tooManyPorts names as many of the ports that were left out as a message has room for.
func tooManyPorts(leftOut []string) v1alpha1.Conflict {
	return v1alpha1.Conflict{Reason: v1alpha1.ReasonTooManyPorts, Message: fmt.Sprintf(
		"a Service has at most %d ports in all its exports together, so %d are left out and get no traffic: %.900s",
		v1alpha1.MaxPorts, len(leftOut), strings.Join(leftOut, ", "))}
}
