// Package importer copies what the set agrees on into the member. It removes
// something only when told to: with the leader out of reach, what exists stays.
//
// A Service's reconcile (services.go) gathers facts (facts.go), has package plan decide, and writes the
// derived Service (derived.go), the EndpointSlices (slices.go) and the ServiceImport (serviceimport.go).
// For the Proxy path it also gives out listeners (proxies.go) and the addresses of remote Pods (hosts.go).
package importer

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export/origin"
)

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager, l *link.Link, origins *origin.Finder) error {
	return errors.Join(setupGateways(mgr, l), setupServices(mgr, l, origins), setupUnwritable(mgr, l))
}

// TrimNamespace is the cache's transform for Namespaces. All that matters is whether one exists.
func TrimNamespace(obj any) (any, error) {
	if n, ok := obj.(*corev1.Namespace); ok {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name:              n.Name,
			UID:               n.UID,
			ResourceVersion:   n.ResourceVersion,
			DeletionTimestamp: n.DeletionTimestamp,
		}}, nil
	}
	return obj, nil
}
