package export

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// ConsulSync returns what the service-sync annotations of some objects come to. Any false wins, and then any typo.
func ConsulSync(annotations ...map[string]string) (result v1alpha1.ConsulSync) {
	for _, one := range annotations {
		text := strings.ToLower(strings.TrimSpace(one[v1alpha1.AnnotationConsulSync]))
		switch sync, err := strconv.ParseBool(text); {
		case text == "" || sync:
		case err != nil:
			result = v1alpha1.ConsulSyncMistyped
		default:
			return v1alpha1.ConsulSyncOff
		}
	}
	return result
}

// The most that an export holds of the annotations of consul-k8s, and of one's value.
const (
	maxConsulAnnotations = 128
	maxConsulValue       = 4 << 10
)

// consulSettings returns a cluster's service-sync, and its other annotations of consul-k8s or nil. The export's win.
// What is past the limits is left out and counts as a typo, so that it never gets the export refused.
func consulSettings(service *corev1.Service, export *mcs.ServiceExport) (v1alpha1.ConsulSync, map[string]string) {
	sync := ConsulSync(service.Annotations, export.Annotations, export.Spec.ExportedAnnotations)
	all := labels.Merge(service.Annotations, export.Annotations)
	maps.DeleteFunc(all, func(key, _ string) bool {
		return !strings.HasPrefix(key, v1alpha1.ConsulAnnotationPrefix) || key == v1alpha1.AnnotationConsulSync
	})
	if len(all) == 0 {
		return sync, nil
	}
	// The name and the port have shorter keys than any meta.
	shortestFirst := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
	for i, key := range slices.SortedFunc(maps.Keys(all), shortestFirst) {
		if i >= maxConsulAnnotations || len(all[key]) > maxConsulValue {
			delete(all, key)
			sync = cmp.Or(sync, v1alpha1.ConsulSyncMistyped)
		}
	}
	return sync, all
}
