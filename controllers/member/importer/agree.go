package importer

import (
	"context"

	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/serviceimport"
)

func (svc *service) gatherLeader(ctx context.Context) (err error) {
	if svc.Leader == nil {
		return nil
	}
	// The import is read first: an export that it lists is then rarely missing.
	svc.proposed, err = svc.Leader.Proposal(ctx, svc.key)
	svc.exports = svc.Leader.Exports(leadercache.OfService(svc.key))
	return err
}

// agree judges each cluster's export of the Service, and decides on the Agreement.
func (svc *service) agree() {
	if svc.imported != nil && svc.writers.imported.Owns(svc.imported) {
		svc.recorded = serviceimport.RecordedAgreement(svc.imported.Annotations)
	}
	if derived := svc.ownDerived(); svc.recorded == nil && derived != nil {
		svc.recorded = serviceimport.RecordedAgreement(derived.Annotations)
	}
	if !svc.wanted {
		return
	}

	var proposal *v1alpha1.ResourceImportSpec
	listed := map[string]*v1alpha1.Contributor{}
	if svc.proposed != nil {
		proposal = &svc.proposed.Spec
		for i := range proposal.Clusters {
			listed[proposal.Clusters[i].ClusterID] = &proposal.Clusters[i]
		}
	}
	svc.offers = map[string]serviceimport.Offer{}
	for id, export := range svc.offered(listed) {
		svc.offers[id] = svc.judgeOffer(id, export, listed[id])
	}
	svc.agreed = serviceimport.Agree(svc.recorded, proposal, svc.offers)
	if svc.Leader == nil && svc.recorded != nil && len(svc.recorded.Clusters) == 0 {
		svc.agreed = svc.recorded // It awaited a cluster, and we cannot see what became of that.
	}
}

// offered returns every cluster that has or had a part in the Service, with its export or nil.
func (svc *service) offered(listed map[string]*v1alpha1.Contributor) map[string]*v1alpha1.ResourceExport {
	offered := map[string]*v1alpha1.ResourceExport{}
	for _, contributors := range []map[string]*v1alpha1.Contributor{listed, svc.recorded.Contributors()} {
		for id := range contributors {
			offered[id] = nil
		}
	}
	for _, slice := range svc.slices {
		offered[slice.Labels[mcs.LabelSourceCluster]] = nil
	}
	for _, exp := range svc.exports {
		if exp.Spec.Kind == v1alpha1.KindService && export.WellNamed(exp) {
			offered[exp.Spec.ClusterID] = exp
		}
	}
	return offered
}

func (svc *service) judgeOffer(id string, export *v1alpha1.ResourceExport, listing *v1alpha1.Contributor) serviceimport.Offer {
	standing := export != nil && !export.Spec.Withdrawn
	switch self := id == svc.Set.Spec.ClusterID; {
	case self && svc.origin.Service == nil, !self && membership.PeerGone(&svc.Set.Status, id):
		return serviceimport.Offer{Verdict: withdrawal.Drop}
	case self && !standing:
		return serviceimport.Offer{Verdict: withdrawal.Retain} // We know first hand that we export it.
	}
	return svc.Leader.JudgeOffer(id, svc.key, export, listing, svc.call)
}
