package agent

import (
	"context"
	"net/netip"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/internal/kube"
)

// noteRefusals tells, by caller and Service, of the packets that a restriction has dropped. The caller holds mu.
func (a *agent) noteRefusals(ctx context.Context) {
	o := &a.openings
	attempts, err := a.kernel.TakeAttempts()
	if err != nil { // It keeps no tunnel from working.
		log.FromContext(ctx).Error(err, "Cannot read the refusals")
	}
	for _, attempt := range attempts {
		caller, known := o.peerAt(attempt.From)
		for _, service := range o.table.Restricting(attempt.To) {
			if known {
				o.refusals.Add(caller, service, attempt.Packets)
				o.refused.Insert(service)
			}
		}
	}
	for service := range o.refused {
		if export, err := kube.Peek[mcs.ServiceExport](ctx, a.reporter.Cluster, service); export == nil && err == nil {
			o.refusals.Forget(service)
			o.refused.Delete(service)
		}
	}
}

// peerAt returns the peer whose Pod CIDRs have an address.
func (o *openings) peerAt(address netip.Addr) (clusterID string, _ bool) {
	for id, podCIDRs := range o.peers {
		if slices.ContainsFunc(podCIDRs, func(prefix netip.Prefix) bool { return prefix.Contains(address) }) {
			return id, true
		}
	}
	return "", false
}
