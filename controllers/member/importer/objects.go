package importer

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// release gives the API server five seconds to free the IP of a deleted Service, which it does only after the delete event.
var release = wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: 9}

// applyDerived returns the derived Service as it then stands, or nil if there is none to use.
func (svc *service) applyDerived(ctx context.Context) (*corev1.Service, error) {
	agreed, standing := svc.agreed, svc.ownDerived()
	if standing != nil && !agreed.Fits(standing) {
		if _, err := svc.writers.derived.Converge(ctx, svc.derivedKey(), converge.Remove); err != nil {
			return nil, err
		}
		standing = nil
	}
	if own := network.IPFamilies(svc.Set.Status.ServiceCIDRs); standing == nil && !agreed.Headless() && len(own) > 0 && len(lacking(agreed.Service.IPFamilies, own)) == len(agreed.Service.IPFamilies) {
		return nil, svc.note(problem.New(mcs.ServiceImportReasonIPFamilyNotSupported,
			"the Service has only %s, and this cluster's Service CIDRs only %s: make one of them dual-stack", agreed.Service.IPFamilies[0], own[0]))
	}

	write := func(former mcs.ServiceImportSpec) (*corev1.Service, error) {
		return svc.writers.derived.Converge(ctx, svc.derivedKey(), func(current *corev1.Service) *corev1.Service {
			if current != nil && !agreed.Fits(current) {
				return current // It changed since we looked, and that event brings us back.
			}
			return agreed.DerivedService(current, former)
		})
	}
	former := kube.OrNew(svc.imported).Spec
	ipRefused := func(err error) bool {
		obstacle, _ := problem.Split(err)
		return obstacle != nil && obstacle.Reason == v1alpha1.ReasonRejected && standing == nil && len(former.IPs) > 0
	}
	var derived *corev1.Service
	err := retry.OnError(release, ipRefused, func() (err error) {
		derived, err = write(former)
		return err
	})
	if ipRefused(err) {
		derived, err = write(mcs.ServiceImportSpec{}) // Its IP was given to another Service meanwhile.
	}
	return cmp.Or(derived, standing), svc.note(err)
}

// applyImport writes the ServiceImport and its status. failure is that of the other writes.
func (svc *service) applyImport(ctx context.Context, reporter report.Reporter, derived *corev1.Service, failure error) error {
	imported, err := svc.writers.imported.Converge(ctx, svc.key, func(current *mcs.ServiceImport) *mcs.ServiceImport {
		return svc.agreed.ServiceImport(current, derived)
	})
	if imported == nil {
		_, err = problem.Split(err) // The ClusterSet tells of one that is in the way.
		return err
	}

	obstacle := problem.Join(svc.obstacles...)
	if obstacle == nil && failure != nil {
		obstacle = problem.New(mcs.ServiceImportReasonPending, "%v", failure)
	}
	conditions := []metav1.Condition{problem.Condition(mcs.ServiceImportConditionReady, obstacle)}
	if missing := lacking(svc.agreed.Service.IPFamilies, imported.Spec.IPFamilies); len(missing) > 0 {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionAllIPFamilies, problem.New(mcs.ServiceImportReasonIPFamilyNotSupported,
			"this cluster has no %s Service network, so the ClusterSet IP is %s only, and reaches only the endpoints of that family", missing[0], imported.Spec.IPFamilies[0])))
	}
	if svc.mistyped != nil {
		conditions = append(conditions, problem.Condition(v1alpha1.ConditionPreferenceValid, svc.mistyped))
	}
	if len(svc.agreed.Conflicts) > 0 {
		conditions = append(conditions, report.Conflict(svc.agreed.Conflicts))
	}
	return report.Status(ctx, reporter, imported, func(stored *mcs.ServiceImport) []metav1.Condition {
		status := &stored.Status
		status.EndpointSliceObjects, status.Clusters = mcs.EndpointSliceObjectsPresent, nil
		for _, c := range svc.agreed.Clusters {
			status.Clusters = append(status.Clusters, mcs.ClusterStatus{Cluster: c.ClusterID})
		}
		report.Retire(&status.Conditions, conditions, v1alpha1.ConditionAllIPFamilies, v1alpha1.ConditionPreferenceValid, string(mcs.ServiceExportConditionConflict))
		return report.Set(&status.Conditions, imported.Generation, conditions...)
	})
}

func lacking(wanted, has []corev1.IPFamily) []corev1.IPFamily {
	return slices.DeleteFunc(slices.Clone(wanted), func(family corev1.IPFamily) bool { return slices.Contains(has, family) })
}
