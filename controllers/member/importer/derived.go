package importer

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// ipRelease gives the API server five seconds to free the IP of a
// deleted Service, which it does only after the delete event.
var ipRelease = wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: 9}

// writeDerived returns the derived Service as it then is, or nil if there is none to use.
func (s *services) writeDerived(
	ctx context.Context, f *facts, agreement *serviceimport.Agreement,
) (*corev1.Service, error) {
	w := writer[corev1.Service](s.Link, f.key)
	// write asks for the IPs of former, if it makes a new Service.
	write := func(former mcs.ServiceImportSpec) (*corev1.Service, error) {
		return w.Converge(ctx, derivedKey(f.key), func(current *corev1.Service) *corev1.Service {
			if current != nil && !agreement.Fits(current) {
				return current // It changed since we looked, and that event brings us back.
			}
			return agreement.DerivedService(current, former)
		})
	}
	if f.derived != nil && agreement.Fits(f.derived) {
		updated, err := write(f.Import.Spec)
		return cmp.Or(updated, f.derived), err
	}

	if f.derived != nil {
		if _, err := w.Converge(ctx, derivedKey(f.key), converge.Remove); err != nil {
			return nil, err
		}
	}
	if unsupported := checkIPFamilies(f.Set, agreement); unsupported != nil {
		return nil, unsupported
	}
	ipRefused := func(err error) bool {
		refusal, _ := problem.Split(err)
		return refusal != nil && refusal.Reason == v1alpha1.ReasonRejected && len(f.Import.Spec.IPs) > 0
	}
	var created *corev1.Service
	err := retry.OnError(ipRelease, ipRefused, func() (err error) {
		created, err = write(f.Import.Spec)
		return err
	})
	if ipRefused(err) {
		return write(mcs.ServiceImportSpec{}) // Its IP was given to another Service meanwhile.
	}
	return created, err
}

// checkIPFamilies says why this cluster can give the Service no ClusterSet IP.
func checkIPFamilies(set *v1alpha1.ClusterSet, agreement *serviceimport.Agreement) *problem.Problem {
	own, wanted := network.IPFamilies(set.Status.ServiceCIDRs), agreement.Service.IPFamilies
	if agreement.Headless() || len(own) == 0 || len(lacking(wanted, own)) < len(wanted) {
		return nil
	}
	return problem.New(mcs.ServiceImportReasonIPFamilyNotSupported,
		"the Service has only %s, and this cluster's Service CIDRs only %s: make one of them dual-stack",
		wanted[0], own[0])
}

func lacking(wanted, has []corev1.IPFamily) []corev1.IPFamily {
	return slices.DeleteFunc(slices.Clone(wanted), func(f corev1.IPFamily) bool { return slices.Contains(has, f) })
}
