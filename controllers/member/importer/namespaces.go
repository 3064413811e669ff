package importer

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube/converge"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=create

// mayCreate reports whether a member, which may be nil, makes a Namespace that it lacks.
func mayCreate(set *v1alpha1.ClusterSet, namespace string) bool {
	return set != nil && set.Spec.CreateNamespaces && set.Imports(namespace) && !strings.HasPrefix(namespace, "kube-")
}

// createNamespace makes a Service's Namespace, if that is all that keeps it from being imported.
// Its event then brings the Service back.
func (s *services) createNamespace(ctx context.Context, state link.State, f facts) error {
	f.Allowed, f.Import = true, &mcs.ServiceImport{}
	if err := s.gatherSources(ctx, state, &f); err != nil || plan.Decide(&f.Facts).Agreement == nil {
		return err
	}
	_, err := converge.For[corev1.Namespace](s.Local, nil).Converge(ctx, client.ObjectKey{Name: f.key.Namespace},
		func(current *corev1.Namespace) *corev1.Namespace {
			if current != nil {
				return current
			}
			created := &corev1.Namespace{}
			created.Labels = converge.OwnedBy(v1alpha1.ManagedByMember)
			return created
		})
	return err
}
