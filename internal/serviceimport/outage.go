package serviceimport

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	utilnet "k8s.io/utils/net"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// Unserved reports whether an import's clients find no ready endpoint: on one of its ports or, if it is headless, in
// DNS. An endpoint that is withheld does not count, and one that is a last resort does.
func Unserved(imported *mcs.ServiceImportSpec, copies []*discoveryv1.EndpointSlice) bool {
	var named bool
	served := map[string]bool{}
	for _, slice := range copies {
		meta := MetaOf(slice)
		// A splitter lists the proxies, which are ready whatever stands behind them.
		if meta.IsSplitter() || Behind(meta, slice.Endpoints).Ready == 0 {
			continue
		}
		named = named || meta.Named
		for _, port := range imported.Ports {
			if hasFamily(imported.IPs, slice.AddressType) && meta.Serves(slice, port.Name) {
				served[port.Name] = true
			}
		}
	}
	if imported.Type == mcs.Headless {
		return !named
	}
	return slices.ContainsFunc(imported.Ports, func(port mcs.ServicePort) bool { return !served[port.Name] })
}

func hasFamily(ips []string, family discoveryv1.AddressType) bool {
	return slices.ContainsFunc(ips, func(ip string) bool {
		return utilnet.IsIPv6String(ip) == (family == discoveryv1.AddressTypeIPv6)
	})
}
