// Package importer copies what the set agrees on into the member. It removes
// something only when told to: with the leader out of reach, what stands stays.
package importer

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/controllers/member/link"
)

// Setup adds the package's controllers to mgr.
func Setup(mgr manager.Manager, l *link.Link) error {
	return setupGateways(mgr, l)
}
