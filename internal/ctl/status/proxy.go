package status

import (
	"cmp"
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/problem"
)

// OutboundOnly stands for the addresses of a proxy that has none.
const OutboundOnly = "outbound only"

// Proxy is a member's own.
type Proxy struct {
	// Addresses are where peers dial. A member that has none is outbound only.
	Addresses []string `json:"addresses"`
	// Replicas counts those that get traffic.
	Replicas int `json:"replicas"`
}

// ProxyOf returns the proxy of a member that has some replicas.
func ProxyOf(set *v1alpha1.ClusterSet, all replicas.Replicas) *Proxy {
	return &Proxy{
		Addresses: append([]string{}, kube.OrNew(set.Status.Proxy).Addresses...), // The JSON has [] for none.
		Replicas:  len(all.Serving()),
	}
}

func (p *Proxy) String() string {
	noun := "replicas"
	if p.Replicas == 1 {
		noun = "replica"
	}
	if len(p.Addresses) == 0 {
		return fmt.Sprintf("%d %s, %s", p.Replicas, noun, OutboundOnly)
	}
	return fmt.Sprintf("%d %s, at %s", p.Replicas, noun, problem.Few(p.Addresses, ", "))
}

// Link is the state of the proxies' link to one peer.
type Link struct {
	Up bool `json:"up"`
}

// LinkTo returns nil while the proxies need no link to a peer, or are still trying.
func LinkTo(peer *v1alpha1.ClusterInfoImport) *Link {
	if !peer.ProxyUp() && !peer.ProxyDown() {
		return nil
	}
	return &Link{Up: peer.ProxyUp()}
}

// PathTo returns the path from a member to a peer, or "" for nil. An earlier release's controller records none.
func PathTo(set *v1alpha1.ClusterSet, peer *v1alpha1.ClusterInfoImport) v1alpha1.Path {
	if peer == nil {
		return ""
	}
	return cmp.Or(peer.Status.Path, set.PathTo(&peer.Spec.ClusterInfo))
}

// LacksListener reports whether a ServiceImport's condition tells of a port or a Pod that the proxies do not serve.
func LacksListener(c metav1.Condition) bool {
	switch c.Reason {
	case v1alpha1.ReasonProtocolNotProxied, v1alpha1.ReasonTooManyHosts, v1alpha1.ReasonTooManyListeners:
		return true
	}
	return false
}

// Replicas reads what the replicas of a member's proxy report.
func Replicas(ctx context.Context, reader client.Reader, namespace string) (replicas.Replicas, error) {
	var leases coordinationv1.LeaseList
	err := reader.List(ctx, &leases,
		client.InNamespace(namespace), client.MatchingLabels(converge.OwnedBy(v1alpha1.ManagedByProxy)))
	return replicas.Read(leases.Items), err
}

func (s *Set) gatherProxy(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) error {
	if !stored.Offers(v1alpha1.PathProxy) {
		return nil
	}
	all, err := Replicas(ctx, reader, s.Namespace)
	s.Proxy = ProxyOf(stored, all)
	return err
}
