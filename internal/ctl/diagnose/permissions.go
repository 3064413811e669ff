package diagnose

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/problem"
)

type access = authorizationv1.ResourceAttributes

// permissions are yours before an install, and the controller's after it.
func (in *installation) permissions(ctx context.Context) Finding {
	needs, ask := in.toInstall(), in.mayI
	who, fix := "you", "ask for cluster-admin, which an install needs"
	if in.deployed {
		needs, ask = in.toRun(), in.mayController
		who, fix = "the controller", "run `atollctl deploy "+string(in.role)+"` to restore its roles"
	}
	lacks := make([]string, len(needs))
	var reviews errgroup.Group
	reviews.SetLimit(8)
	for i, need := range needs {
		reviews.Go(func() error {
			allowed, err := ask(ctx, &need)
			if !allowed {
				lacks[i] = need.Verb + " " + path.Join(need.Resource, need.Subresource)
			}
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return failed(err)
	}
	if lacks = slices.Compact(slices.DeleteFunc(lacks, func(lack string) bool { return lack == "" })); len(lacks) > 0 {
		return broken("%s may not %s: %s", who, problem.Few(lacks, ", "), fix)
	}
	return fine("%s may do all that is needed", who)
}

func (in *installation) toInstall() (needs []access) {
	for _, obj := range in.objects {
		resource, _ := meta.UnsafeGuessKindToResource(obj.GetObjectKind().GroupVersionKind())
		needs = append(needs, access{Verb: "create", Group: resource.Group, Resource: resource.Resource, Namespace: obj.GetNamespace()})
	}
	return needs
}

func (in *installation) toRun() (needs []access) {
	for _, obj := range in.objects {
		if obj.GetName() != in.role.Account() {
			continue
		}
		for _, rule := range rulesOf(obj) {
			for _, name := range rule.Resources {
				resource, subresource, _ := strings.Cut(name, "/")
				for _, verb := range rule.Verbs {
					need := access{Verb: verb, Group: rule.APIGroups[0], Resource: resource, Subresource: subresource, Namespace: obj.GetNamespace()}
					if len(rule.ResourceNames) > 0 {
						need.Name = rule.ResourceNames[0]
					}
					needs = append(needs, need)
				}
			}
		}
	}
	return needs
}

func rulesOf(obj client.Object) []rbacv1.PolicyRule {
	switch obj := obj.(type) {
	case *rbacv1.Role:
		return obj.Rules
	case *rbacv1.ClusterRole:
		return obj.Rules
	}
	return nil
}

func (in *installation) mayI(ctx context.Context, need *access) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: need}}
	err := in.Create(ctx, review)
	return review.Status.Allowed, err
}

func (in *installation) mayController(ctx context.Context, need *access) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: need, User: "system:serviceaccount:" + in.namespace + ":" + in.role.Account(),
	}}
	err := in.Create(ctx, review)
	return review.Status.Allowed, err
}
