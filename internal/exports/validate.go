package exports

import (
	"errors"
	"fmt"
	"net/netip"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Validate says why an export cannot be used. Exports are input from another
// cluster, so every reader checks what the schema cannot.
func Validate(export *v1alpha1.ResourceExport) *problem.Problem {
	if err := validate(export); err != nil {
		return problem.New(v1alpha1.ReasonMalformed, "ResourceExport %s is malformed: %v", export.Name, err)
	}
	return nil
}

// Name returns the one name that an export of this kind and owner may have.
func Name(spec *v1alpha1.ResourceExportSpec) string { return names.ClusterInfoExport(spec.ClusterID) }

func validate(export *v1alpha1.ResourceExport) error {
	spec := &export.Spec
	switch {
	case export.Name != Name(spec):
		return fmt.Errorf("its name must be %s", Name(spec))
	case spec.Withdrawn:
		return nil
	case spec.ClusterInfo == nil:
		return errors.New("spec.clusterInfo is missing")
	}
	for _, gateway := range spec.ClusterInfo.Gateways {
		if !Routable(gateway.GatewayIP) {
			return fmt.Errorf("the gateway %s is not an address that another cluster could reach", gateway.GatewayIP)
		}
	}
	return nil
}

// Routable reports whether address means the same host in every cluster.
func Routable(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.IsGlobalUnicast() && ip.Zone() == "" && !ip.Is4In6()
}
