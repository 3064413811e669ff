// Package importer copies what the set agrees on into the member. It removes
// something only when told to: with the leader out of reach, what exists stays.
//
// A Service's reconcile (services.go) gathers facts (facts.go), has package plan decide, and writes the
// derived Service (derived.go), the EndpointSlices (slices.go) and the ServiceImport (serviceimport.go).
// For the Proxy path it also gives out listeners (proxies.go) and the addresses of remote Pods (hosts.go).
package importer

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export/origin"
)

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager, l *link.Link, origins *origin.Finder) error {
	return errors.Join(setupGateways(mgr, l), setupServices(mgr, l, origins), setupUnwritable(mgr, l))
}
