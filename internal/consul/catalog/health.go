package catalog

import (
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Check is an instance's health.
type Check struct{ Status, Output string }

// The values of Check.Status. Consul's DNS leaves out only the critical.
const (
	Passing  = "passing"
	Warning  = "warning"
	Critical = "critical"
)

// An endpoint's conditions.
const (
	ready       = "ready"
	serving     = "serving"
	terminating = "terminating"
)

// batch is the wanted instances of one shard.
type batch struct {
	*Shard
	instances []*Instance
}

// setChecks gives each instance of one Service its check. It passes where a member's ClusterSet IP would lead.
func setChecks(status *v1alpha1.ClusterSetStatus, batches []batch) {
	candidates := make([]routing.Slice, len(batches))
	anyReady := map[discoveryv1.AddressType]bool{}
	for n, b := range batches {
		family := discoveryv1.AddressTypeIPv4
		if strings.Contains(b.instances[0].Address, ":") {
			family = discoveryv1.AddressTypeIPv6
		}
		candidates[n] = routing.Slice{
			ClusterID: b.Cluster, AddressType: family, Unconfirmed: b.Unconfirmed,
			Ready: slices.ContainsFunc(b.instances, func(i *Instance) bool { return i.is(ready) }),
			Was: routing.Access{Routed: slices.ContainsFunc(b.Existing, func(i *Instance) bool {
				return i.Check.Status == Passing
			})},
		}
		anyReady[family] = anyReady[family] || candidates[n].Ready
	}
	for n, access := range routing.Route(&v1alpha1.ClusterSet{Status: *status}, routing.Service{}, candidates) {
		for _, i := range batches[n].instances {
			switch draining := i.is(serving) && i.is(terminating); {
			case i.is(ready) && access.Routed:
				i.Check = Check{Passing, "The endpoint is ready."}
			case i.is(ready) && access.Reason == routing.Unreachable:
				i.Check = Check{Critical, "Its cluster is Unreachable, and another has a ready endpoint."}
			case i.is(ready):
				i.Check = Check{Critical, "Its cluster is drained, and another has a ready endpoint."}
			case draining && !anyReady[candidates[n].AddressType]:
				i.Check = Check{Warning, "The endpoint is terminating, but it serves and none is ready."}
			case i.is(terminating):
				i.Check = Check{Critical, "The endpoint is terminating."}
			default:
				i.Check = Check{Critical, "The endpoint is not ready."}
			}
		}
	}
}
