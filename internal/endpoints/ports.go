package endpoints

import (
	"encoding/json"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// A slice gives up the traffic of a port by losing that port, which every proxy obeys.
// Meanwhile an annotation has all its ports.

// AllPorts returns a slice's ports, with those that are out of use.
func AllPorts(slice *discoveryv1.EndpointSlice) (ports []discoveryv1.EndpointPort) {
	if text := slice.Annotations[v1alpha1.AnnotationPorts]; text == "" || json.Unmarshal([]byte(text), &ports) != nil {
		return slice.Ports
	}
	return ports
}

// WithAllPorts returns a slice, which may be nil, as it would be with every port in use. It shares memory with that.
func WithAllPorts(slice *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	if slice == nil || !YieldsPorts(slice) {
		return slice
	}
	whole := *slice
	whole.Ports = AllPorts(slice)
	return &whole
}

// YieldsPorts reports whether a port of a slice is out of use.
func YieldsPorts(slice *discoveryv1.EndpointSlice) bool {
	return slice.Annotations[v1alpha1.AnnotationPorts] != ""
}

// YieldedPorts returns the names of those that are out of use.
func YieldedPorts(slice *discoveryv1.EndpointSlice) (yielded []string) {
	inUse := PortNames(slice.Ports)
	for _, name := range PortNames(AllPorts(slice)) {
		if !slices.Contains(inUse, name) {
			yielded = append(yielded, name)
		}
	}
	return yielded
}

// PortNames returns the name of each port.
func PortNames(ports []discoveryv1.EndpointPort) (names []string) {
	for _, port := range ports {
		names = append(names, ptr.Deref(port.Name, ""))
	}
	return names
}

// SetPorts gives a slice all its ports, of which some are out of use.
func SetPorts(slice *discoveryv1.EndpointSlice, all []discoveryv1.EndpointPort, yielded []string) {
	slice.Ports = slices.DeleteFunc(slices.Clone(all), func(port discoveryv1.EndpointPort) bool {
		return slices.Contains(yielded, ptr.Deref(port.Name, ""))
	})
	if len(slice.Ports) == len(all) {
		delete(slice.Annotations, v1alpha1.AnnotationPorts)
		return
	}
	text, _ := json.Marshal(all) // Its types cannot fail.
	metav1.SetMetaDataAnnotation(&slice.ObjectMeta, v1alpha1.AnnotationPorts, string(text))
}
