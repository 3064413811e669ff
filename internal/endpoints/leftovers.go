package endpoints

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
)

// The managers of the slices that Kubernetes writes.
const (
	selectorController  = "endpointslice-controller.k8s.io"
	mirroringController = "endpointslicemirroring-controller.k8s.io"
)

// OfSelector reports whether Kubernetes made a slice for a Service's selector. When the
// selector is removed such a slice stays as it is for good, with whatever dies later.
func OfSelector(slice *discoveryv1.EndpointSlice) bool {
	return slice.Labels[discoveryv1.LabelManagedBy] == selectorController || MirrorsPods(slice)
}

// MirrorsPods reports whether a slice is a copy of an Endpoints object that lists only Pods. Kubernetes
// leaves one behind when a selector is removed, and then copies it as if somebody had written it by hand.
func MirrorsPods(slice *discoveryv1.EndpointSlice) bool {
	isNoPod := func(e discoveryv1.Endpoint) bool { return e.TargetRef == nil || e.TargetRef.Kind != "Pod" }
	return slice.Labels[discoveryv1.LabelManagedBy] == mirroringController &&
		len(slice.Endpoints) > 0 && !slices.ContainsFunc(slice.Endpoints, isNoPod)
}
