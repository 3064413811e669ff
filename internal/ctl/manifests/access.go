package manifests

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

// Access returns what lets a member into the leader: its account, and that account's
// rights. RBAC lets it renew only its own token. That is not left to the admission
// policy alone, since another member's token would give it all of that member's rights.
func Access(namespace, clusterID string) (*corev1.ServiceAccount, []client.Object) {
	name := names.MemberAccount(clusterID)
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{
			v1alpha1.LabelManagedBy: v1alpha1.ManagedByCLI, v1alpha1.LabelClusterID: clusterID,
		}}
	}
	bind := func(as, role string) client.Object {
		return &rbacv1.RoleBinding{
			ObjectMeta: meta(as),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
		}
	}
	renewal := &rbacv1.Role{ObjectMeta: meta(names.MemberRenewal(clusterID)), Rules: []rbacv1.PolicyRule{{
		APIGroups:     []string{corev1.GroupName},
		Resources:     []string{"serviceaccounts/token"},
		ResourceNames: []string{name},
		Verbs:         []string{"create"},
	}}}
	return &corev1.ServiceAccount{ObjectMeta: meta(name), AutomountServiceAccountToken: new(false)},
		[]client.Object{renewal, bind(renewal.Name, renewal.Name), bind(name, names.MemberAccessRole)}
}
