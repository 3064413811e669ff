// Package webhooks has the member's admission webhook, and the certificate that it is served with.
// It may import apis and internal, but no controller.
package webhooks

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/network/election"
)

// The webhook fails closed. The controller's own writes of the active gateway
// are exempt, since the webhook's Pod may be on the Node that has just died.
//
// +kubebuilder:webhookconfiguration:mutating=false,name=atoll-webhook
// +kubebuilder:webhook:name=clustergateway.multicluster.atoll.dev,path=/validate-multicluster-atoll-dev-v1alpha1-clustergateway,mutating=false,failurePolicy=fail,sideEffects=None,timeoutSeconds=5,groups=multicluster.atoll.dev,resources=clustergateways,verbs=create;update,versions=v1alpha1,admissionReviewVersions=v1,serviceName=atoll-webhook,serviceNamespace=atoll-system,patch=`{"matchConditions":[{"name":"not-the-controller","expression":"!(request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':atoll-member' && object.metadata.name == 'active')"},{"name":"spec-changes","expression":"oldObject == null || object.spec != oldObject.spec"}]}`

// SetupGateway serves the webhook that enforces one active gateway.
func SetupGateway(mgr manager.Manager, namespace string) error {
	return builder.WebhookManagedBy(mgr, &v1alpha1.ClusterGateway{}).
		WithValidator(&gatewayValidator{reader: mgr.GetAPIReader(), namespace: namespace}).
		Complete()
}

// gatewayValidator reads live: it is asked rarely, and often just after a Node was labelled.
type gatewayValidator struct {
	reader    client.Reader
	namespace string
}

// ValidateCreate admits only one name in one Namespace. Counting gateways would
// be a race; this way the API server's uniqueness of names does the rest.
func (v *gatewayValidator) ValidateCreate(
	ctx context.Context, gateway *v1alpha1.ClusterGateway,
) (admission.Warnings, error) {
	only := client.ObjectKey{Namespace: v.namespace, Name: v1alpha1.ActiveGatewayName}
	active, err := kube.Get[v1alpha1.ClusterGateway](ctx, v.reader, only)
	if err != nil {
		return nil, err
	}
	if active != nil {
		return nil, fmt.Errorf("a cluster has one active gateway, and that is %s on Node %s: "+
			"to move it, change its spec.nodeName", only, active.Spec.NodeName)
	}
	if client.ObjectKeyFromObject(gateway) != only {
		return nil, fmt.Errorf("a cluster has one active gateway, which must be %s: "+
			"label a Node %s=true, and Atoll creates it", only, v1alpha1.GatewayCandidate)
	}
	return nil, v.requireCandidate(ctx, gateway.Spec.NodeName)
}

func (v *gatewayValidator) ValidateUpdate(
	ctx context.Context, _, gateway *v1alpha1.ClusterGateway,
) (admission.Warnings, error) {
	return nil, v.requireCandidate(ctx, gateway.Spec.NodeName)
}

func (*gatewayValidator) ValidateDelete(context.Context, *v1alpha1.ClusterGateway) (admission.Warnings, error) {
	return nil, nil
}

func (v *gatewayValidator) requireCandidate(ctx context.Context, name string) error {
	node, err := kube.Get[corev1.Node](ctx, v.reader, client.ObjectKey{Name: name})
	if err != nil {
		return err
	}
	if node == nil {
		return fmt.Errorf("there is no Node %q: name one that is labelled %s=true", name, v1alpha1.GatewayCandidate)
	}
	candidate, ok := election.Consider(node, "")
	if !ok {
		return fmt.Errorf("the Node %s is not a gateway candidate: run `kubectl label node %[1]s %s=true` first",
			name, v1alpha1.GatewayCandidate)
	}
	if candidate.Problem != nil {
		return candidate.Problem
	}
	return nil
}
