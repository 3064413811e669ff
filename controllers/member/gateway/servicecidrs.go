package gateway

import (
	"context"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var serviceCIDRKind = networkingv1.SchemeGroupVersion.WithKind("ServiceCIDR")

// serviceRanges returns the cluster's ServiceCIDRs. Before Kubernetes 1.33 there are none, and it makes one up.
func (p *publisher) serviceRanges(ctx context.Context, reader client.Reader) ([]networkingv1.ServiceCIDR, error) {
	if p.hasServiceCIDRs {
		var ranges networkingv1.ServiceCIDRList
		err := reader.List(ctx, &ranges)
		return ranges.Items, err
	}
	if p.toldRanges == nil {
		told, err := p.askForRanges(ctx)
		if err != nil {
			return nil, err
		}
		p.toldRanges = []networkingv1.ServiceCIDR{{Spec: networkingv1.ServiceCIDRSpec{CIDRs: told}}}
	}
	return p.toldRanges, nil
}

// validRange is in the refusal of a ClusterIP. The releases that lack ServiceCIDRs will not change their words.
var validRange = regexp.MustCompile(`range of valid IPs is ([0-9a-f.:]+/\d+)`)

// askForRanges asks, in a dry run, for a ClusterIP of each family that no cluster has.
// A cluster that lacks the family, or whose policies refuse the Service first, tells nothing.
func (p *publisher) askForRanges(ctx context.Context) (cidrs []string, _ error) {
	for _, address := range []string{"192.0.0.8", "100::1"} {
		err := p.Local.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, GenerateName: "atoll-range-"},
			Spec:       corev1.ServiceSpec{ClusterIP: address, Ports: []corev1.ServicePort{{Port: 1}}},
		}, client.DryRunAll)
		switch {
		case apierrors.IsInvalid(err):
			if match := validRange.FindStringSubmatch(err.Error()); match != nil {
				cidrs = append(cidrs, match[1])
			}
		case err != nil && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err):
			return nil, err
		}
	}
	return cidrs, nil
}
