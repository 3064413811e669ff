package export

import (
	"strconv"
	"strings"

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

// consulAnnotations returns the other annotations of consul-k8s, or nil. A later object's win.
func consulAnnotations(annotations ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, one := range annotations {
		for key, value := range one {
			if strings.HasPrefix(key, v1alpha1.ConsulAnnotationPrefix) && key != v1alpha1.AnnotationConsulSync {
				all[key] = value
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}
