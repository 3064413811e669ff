package manifests

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

// Access returns what lets a member into the leader: its account, and that account's rights.
func Access(namespace, clusterID string) (*corev1.ServiceAccount, []client.Object) {
	name := names.MemberAccount(clusterID)
	bind := func(as, role string) client.Object {
		return &rbacv1.RoleBinding{
			ObjectMeta: memberMeta(namespace, clusterID, as),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
		}
	}
	account := &corev1.ServiceAccount{
		ObjectMeta:                   memberMeta(namespace, clusterID, name),
		AutomountServiceAccountToken: new(false),
	}
	tokens := TokenRole(namespace, clusterID)
	return account, []client.Object{tokens, bind(tokens.Name, tokens.Name), bind(name, names.MemberAccessRole)}
}

// TokenRole lets a member renew and end only its own tokens. That is not left to the admission
// policy alone, since another member's token would give it all of that member's rights.
func TokenRole(namespace, clusterID string) *rbacv1.Role {
	rule := func(verb, resource, name string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{
			APIGroups:     []string{corev1.GroupName},
			Resources:     []string{resource},
			ResourceNames: []string{name},
			Verbs:         []string{verb},
		}
	}
	return &rbacv1.Role{
		ObjectMeta: memberMeta(namespace, clusterID, names.MemberRenewal(clusterID)),
		Rules: []rbacv1.PolicyRule{
			rule("create", "serviceaccounts/token", names.MemberAccount(clusterID)),
			rule("delete", "serviceaccounts", names.MemberAccount(clusterID)),
			rule("delete", "secrets", names.MemberInvitation(clusterID)),
		},
	}
}

// UserAccess names what the chart makes for a member with a projected token: the right to act as its account.
func UserAccess(namespace, clusterID string) []client.Object {
	meta := func() metav1.ObjectMeta {
		return memberMeta(namespace, clusterID, names.MemberAccount(clusterID)+".user")
	}
	return []client.Object{&rbacv1.RoleBinding{ObjectMeta: meta()}, &rbacv1.Role{ObjectMeta: meta()}}
}

// Invitation returns the empty Secret to which the tokens of a member's join files are bound. They end with it.
func Invitation(namespace, clusterID string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: memberMeta(namespace, clusterID, names.MemberInvitation(clusterID))}
}

func memberMeta(namespace, clusterID, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{
		v1alpha1.LabelManagedBy: v1alpha1.ManagedByCLI, v1alpha1.LabelClusterID: clusterID,
	}}
}
