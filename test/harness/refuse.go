package harness

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/sandbox"
)

// Refusal is an admission policy that refuses some writes of Atoll's controllers, as a cluster's own policies may.
type Refusal struct {
	Cluster   *sandbox.Cluster
	Name      string
	Resource  string
	Operation admissionv1.OperationType
	// When is a CEL condition on the request.
	When string
	// OfAnyone has it refuse an administrator's writes too.
	OfAnyone bool
}

// Impose returns once the API server refuses.
func (r Refusal) Impose(ctx context.Context) error {
	rule := func(resource string, operation admissionv1.OperationType) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule: admissionv1.Rule{
				APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource},
			},
		}}
	}
	// It also refuses a ConfigMap of its own name, which shows when it is in force.
	refused := fmt.Sprintf("request.resource.resource == 'configmaps' ? request.name == %q : "+
		"(%t || request.userInfo.username.startsWith('system:serviceaccount:')) && (%s)", r.Name, r.OfAnyone, r.When)
	policy := &admissionv1.ValidatingAdmissionPolicy{Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			rule(r.Resource, r.Operation), rule("configmaps", admissionv1.Create),
		}},
		Validations: []admissionv1.Validation{{Expression: "!(" + refused + ")", Message: "refused for a test"}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: r.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	if err := errors.Join(
		In[admissionv1.ValidatingAdmissionPolicy](r.Cluster, "", r.Name).Create(ctx, policy),
		In[admissionv1.ValidatingAdmissionPolicyBinding](r.Cluster, "", r.Name).Create(ctx, binding),
	); err != nil {
		return err
	}
	return r.await(ctx, true)
}

// Lift returns once the API server no longer refuses.
func (r Refusal) Lift(ctx context.Context) error {
	if err := errors.Join(
		In[admissionv1.ValidatingAdmissionPolicyBinding](r.Cluster, "", r.Name).Delete(ctx),
		In[admissionv1.ValidatingAdmissionPolicy](r.Cluster, "", r.Name).Delete(ctx),
	); err != nil {
		return err
	}
	return r.await(ctx, false)
}

func (r Refusal) await(ctx context.Context, inForce bool) error {
	return Await(ctx, func(ctx context.Context) (bool, error) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: r.Name}}
		return (r.Cluster.Client.Create(ctx, probe, client.DryRunAll) != nil) == inForce, nil
	})
}
