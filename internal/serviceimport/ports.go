package serviceimport

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// WithFormerPortNames returns a, but such that slices also have each port under its name in
// former. It is nil if no port is renamed. kube-proxy matches ports by name, so
// slices must have both names while the derived Service goes from one to the other.
func (a *Agreement) WithFormerPortNames(former *Agreement) *Agreement {
	both := *a
	both.former = former.Contributors()
	for _, c := range a.Clusters {
		for own, agreed := range c.Ports {
			if was, ok := both.formerPorts(c.ClusterID)[own]; ok && was != agreed {
				return &both
			}
		}
	}
	return nil
}

func (a *Agreement) formerPorts(clusterID string) map[string]string {
	return ptr.Deref(a.former[clusterID], v1alpha1.Contributor{}).Ports
}

// ports returns a slice's ports under their agreed names. One that lost its name is left out.
func (a *Agreement) ports(
	from *v1alpha1.Contributor, offered, existing []discoveryv1.EndpointPort,
) (ports []discoveryv1.EndpointPort) {
	add := func(port discoveryv1.EndpointPort, name string) {
		if !slices.ContainsFunc(ports, func(p discoveryv1.EndpointPort) bool { return *p.Name == name }) {
			port.Name = &name
			port.Protocol = new(ptr.Deref(port.Protocol, corev1.ProtocolTCP))
			ports = append(ports, port)
		}
	}
	// Until the Service changes, a name means what it did.
	for _, names := range []map[string]string{a.formerPorts(from.ClusterID), from.Ports} {
		for _, port := range offered {
			if name, ok := names[ptr.Deref(port.Name, "")]; ok {
				add(port, name)
			}
		}
	}
	// A source may have renamed a port before the leader has merged that. The old name serves until it has.
	if len(ports) < len(offered) {
		for _, port := range existing {
			if name := ptr.Deref(port.Name, ""); slices.Contains(slices.Collect(maps.Values(from.Ports)), name) {
				add(port, name)
			}
		}
	}
	return ports
}
