package diagnose

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/problem"
)

type access = authorizationv1.ResourceAttributes

// permissions are yours before an install, and the controller's after it.
func (in *installation) permissions(ctx context.Context) Finding {
	if !in.deployed {
		return reviewAccess(ctx, in.neededToInstall(), in.mayI,
			"you", "ask for cluster-admin, which an install needs")
	}
	return in.rightsOf(ctx, in.role, "the controller")
}

// rightsOf checks that the account of one part of the installation has all that its shipped roles grant.
func (in *installation) rightsOf(ctx context.Context, part manifests.Role, who string) Finding {
	ask := func(ctx context.Context, need *access) (bool, error) { return in.mayAccount(ctx, part.Account(), need) }
	return reviewAccess(ctx, in.neededToRun(part.Account()), ask,
		who, "run `atollctl deploy "+string(in.role)+"` to restore its roles")
}

// reviewAccess asks for each of needs whether who is allowed it.
func reviewAccess(
	ctx context.Context, needs []access, ask func(context.Context, *access) (bool, error), who, fix string,
) Finding {
	denied := make([]string, len(needs))
	var reviews errgroup.Group
	reviews.SetLimit(8)
	for i, need := range needs {
		reviews.Go(func() error {
			allowed, err := ask(ctx, &need)
			if !allowed {
				denied[i] = need.Verb + " " + path.Join(need.Resource, need.Subresource)
			}
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return failed(err)
	}
	denied = slices.Compact(slices.DeleteFunc(denied, func(entry string) bool { return entry == "" }))
	if len(denied) > 0 {
		return broken("%s may not %s: %s", who, problem.Few(denied, ", "), fix)
	}
	return fine("%s may do all that is needed", who)
}

func (in *installation) neededToInstall() (needs []access) {
	for _, obj := range in.objects {
		needs = append(needs, toCreate(obj))
	}
	return needs
}

func toCreate(obj client.Object) access {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GetObjectKind().GroupVersionKind())
	return access{Verb: "create", Group: resource.Group, Resource: resource.Resource, Namespace: obj.GetNamespace()}
}

// neededToRun returns what the shipped roles of a ServiceAccount grant.
func (in *installation) neededToRun(account string) (needs []access) {
	for _, obj := range in.objects {
		if obj.GetName() == account {
			switch role := obj.(type) {
			case *rbacv1.Role:
				needs = append(needs, grantedBy(role.Rules, role.Namespace)...)
			case *rbacv1.ClusterRole:
				needs = append(needs, grantedBy(role.Rules, role.Namespace)...)
			}
		}
	}
	return needs
}

// grantedBy returns each verb on each resource of rules. A rule's first API group and name stand for the rest.
func grantedBy(rules []rbacv1.PolicyRule, namespace string) (granted []access) {
	for _, rule := range rules {
		for _, name := range rule.Resources {
			resource, subresource, _ := strings.Cut(name, "/")
			for _, verb := range rule.Verbs {
				granted = append(granted, access{
					Verb:        verb,
					Group:       rule.APIGroups[0],
					Resource:    resource,
					Subresource: subresource,
					Namespace:   namespace,
					Name:        cmp.Or(rule.ResourceNames...),
				})
			}
		}
	}
	return granted
}

func (in *installation) mayI(ctx context.Context, need *access) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: need},
	}
	err := in.Create(ctx, review)
	return review.Status.Allowed, err
}

func (in *installation) mayAccount(ctx context.Context, account string, need *access) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: need,
		User:               "system:serviceaccount:" + in.namespace + ":" + account,
	}}
	err := in.Create(ctx, review)
	return review.Status.Allowed, err
}
