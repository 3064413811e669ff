package network

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	utilnet "k8s.io/utils/net"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// AddressSet returns all the addresses in some lists of CIDRs, which an API server has validated.
func AddressSet(lists ...[]string) *netipx.IPSet {
	var builder netipx.IPSetBuilder
	for _, cidr := range slices.Concat(lists...) {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			builder.AddPrefix(prefix.Masked())
		}
	}
	set, _ := builder.IPSet() // Only an invalid prefix is an error.
	return set
}

// Intersect returns the addresses that are in both sets.
func Intersect(a, b *netipx.IPSet) *netipx.IPSet {
	var builder netipx.IPSetBuilder
	builder.AddSet(a)
	builder.Intersect(b)
	set, _ := builder.IPSet() // A set has no invalid prefix.
	return set
}

// InOnlyOne returns the addresses that are in one of two sets, and not in the other. A nil set is empty.
func InOnlyOne(a, b *netipx.IPSet) *netipx.IPSet {
	var builder netipx.IPSetBuilder
	builder.AddSet(without(a, b))
	builder.AddSet(without(b, a))
	set, _ := builder.IPSet() // A set has no invalid prefix.
	return set
}

// HasAny reports whether a set has one of some addresses.
func HasAny(set *netipx.IPSet, addresses []string) bool {
	return slices.ContainsFunc(addresses, func(address string) bool {
		ip, err := netip.ParseAddr(address)
		return err == nil && set.Contains(ip)
	})
}

// without returns the addresses of a that are not in b.
func without(a, b *netipx.IPSet) *netipx.IPSet {
	var builder netipx.IPSetBuilder
	builder.AddSet(a)
	builder.RemoveSet(b)
	set, _ := builder.IPSet() // A set has no invalid prefix.
	return set
}

// cidrsOf returns the fewest CIDRs that hold exactly the addresses of a set.
func cidrsOf(set *netipx.IPSet) (cidrs []string) {
	for _, prefix := range set.Prefixes() {
		cidrs = append(cidrs, prefix.String())
	}
	return cidrs
}

// PodCIDRsOf returns the fewest CIDRs that hold those of some Nodes.
func PodCIDRsOf(nodes []corev1.Node) []string {
	var all []string
	for i := range nodes {
		all = append(all, nodes[i].Spec.PodCIDRs...)
	}
	return cidrsOf(AddressSet(all))
}

// PodCIDRs returns the configured Pod CIDRs, or else those that PodCIDRsOf has found.
func PodCIDRs(configured, found []string) ([]string, *problem.Problem) {
	return cover(configured, found, "no Node has spec.podCIDRs", "podCIDRs", "--pod-cidrs")
}

// ServiceCIDRs returns the configured Service CIDRs, or else those of the ServiceCIDR API.
func ServiceCIDRs(configured []string, ranges []networkingv1.ServiceCIDR) ([]string, *problem.Problem) {
	var found []string
	for i := range ranges {
		found = append(found, ranges[i].Spec.CIDRs...)
	}
	return cover(configured, found, "the cluster serves no ServiceCIDR", "serviceCIDRs", "--service-cidrs")
}

// howToConfigure takes a field of the ClusterSet and the flag that sets it.
const howToConfigure = "set spec.%s on the ClusterSet, or run `atollctl join` again with %s"

// cover returns the fewest CIDRs that hold exactly the configured addresses, or else those found. It never guesses a
// wider range: that could claim addresses of another member.
func cover(configured, found []string, whyNone, field, flag string) ([]string, *problem.Problem) {
	if len(configured) > 0 {
		found = configured
	}
	cidrs := cidrsOf(AddressSet(found))
	switch {
	case len(cidrs) == 0:
		return nil, problem.New(v1alpha1.ReasonCIDRsNotFound, "%s: "+howToConfigure, whyNone, field, flag)
	case len(cidrs) > v1alpha1.MaxCIDRs:
		return nil, problem.New(v1alpha1.ReasonTooManyCIDRs,
			"the cluster has more than %d separate %s: "+howToConfigure, v1alpha1.MaxCIDRs, field, field, flag)
	}
	return cidrs, nil
}

// IPFamilies returns the IP families of some CIDRs.
func IPFamilies(cidrs []string) (families []corev1.IPFamily) {
	for _, cidr := range cidrs {
		if family := corev1.IPFamily("IPv" + utilnet.IPFamilyOfCIDRString(cidr)); !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	return families
}
