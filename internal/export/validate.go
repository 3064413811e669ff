package export

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Validate says why an export cannot be used. Exports are input from another
// cluster, so every reader checks what the schema does not.
func Validate(export *v1alpha1.ResourceExport) *problem.Problem {
	if err := validate(export); err != nil {
		return problem.New(v1alpha1.ReasonMalformed, "ResourceExport %s is malformed: %v", export.Name, err)
	}
	return nil
}

// WellNamed reports whether export has the one name that its spec allows. One
// that has not says nothing about its Service, not even by being withdrawn.
func WellNamed(export *v1alpha1.ResourceExport) bool {
	spec := &export.Spec
	switch {
	case spec.Kind == v1alpha1.KindClusterInfo:
		return export.Name == names.ClusterInfoExport(spec.ClusterID)
	case spec.Namespace == "" || spec.Name == "":
		return false
	case spec.Kind == v1alpha1.KindService:
		return export.Name == names.ServiceExport(spec.ClusterID, spec.Key())
	}
	return strings.HasPrefix(export.Name, names.ShardPrefix(spec.ClusterID, spec.Key()))
}

func validate(export *v1alpha1.ResourceExport) error {
	switch spec := &export.Spec; {
	case !WellNamed(export):
		return errors.New("its name does not fit its kind, clusterID, namespace and name")
	case spec.Withdrawn:
		return nil
	case export.Annotations[v1alpha1.AnnotationUnreadable] != "":
		return fmt.Errorf("what is stored in %.200s cannot be read", export.Annotations[v1alpha1.AnnotationUnreadable])
	case spec.Kind == v1alpha1.KindClusterInfo && spec.ClusterInfo != nil:
		return validateClusterInfo(spec.ClusterInfo)
	case spec.Kind == v1alpha1.KindService && spec.Service != nil:
		return ValidateService(&spec.Service.ServiceInfo)
	case spec.Kind != v1alpha1.KindEndpoints || spec.Endpoints == nil:
		return fmt.Errorf("it lacks the payload of the kind %s", spec.Kind)
	case export.Name != names.Shard(spec.ClusterID, spec.Key(), spec.Endpoints.Slice, spec.Endpoints.AddressType):
		return errors.New("its name does not fit its slice and addressType")
	default:
		return validateShard(spec.Endpoints)
	}
}

func validateClusterInfo(info *v1alpha1.ClusterInfo) error {
	for _, gateway := range info.Gateways {
		if !Routable(gateway.GatewayIP) {
			return fmt.Errorf("the gateway %s is not an address that another cluster could reach", gateway.GatewayIP)
		}
	}
	return nil
}

// ValidateService refuses what an importer's API server would, so that one
// member's mistake cannot spoil the import that it shares with others. It leaves the
// traffic policy and distribution to the importer, which can do without a value that it does not know.
func ValidateService(info *v1alpha1.ServiceInfo) error {
	unknownFamily := func(f corev1.IPFamily) bool { return f != corev1.IPv4Protocol && f != corev1.IPv6Protocol }
	switch affinity := AffinitySeconds(info); {
	case len(info.Ports) == 0 && info.Type != mcs.Headless:
		return errors.New("it has no port, and is not headless")
	case len(info.IPFamilies) == 0 || slices.ContainsFunc(info.IPFamilies, unknownFamily):
		return fmt.Errorf("its ipFamilies are %.40q, not IPv4, IPv6 or both", info.IPFamilies)
	case affinity < 1 || affinity > 86400:
		return errors.New("its session affinity must last from 1 to 86400 seconds")
	}
	return cmp.Or(
		validatePorts(info.Ports, v1alpha1.KindService),
		validateMetadata(info),
		oneOf("sessionAffinity", info.SessionAffinity, "", corev1.ServiceAffinityNone, corev1.ServiceAffinityClientIP),
	)
}

func validateMetadata(info *v1alpha1.ServiceInfo) error {
	size := 0
	for _, m := range []map[string]string{info.Labels, info.Annotations} {
		for key, value := range m {
			size += len(key) + len(value)
		}
	}
	if size > v1alpha1.MaxExportedMetadata {
		return fmt.Errorf("its exportedLabels and exportedAnnotations have %d bytes, and the limit is %d",
			size, v1alpha1.MaxExportedMetadata)
	}

	var faults []error
	for _, key := range slices.Sorted(maps.Keys(info.Labels)) {
		complaints := slices.Concat(
			reserved(key), validation.IsQualifiedName(key), validation.IsValidLabelValue(info.Labels[key]))
		faults = append(faults, invalid("exported label", key, complaints))
	}
	for _, key := range slices.Sorted(maps.Keys(info.Annotations)) {
		complaints := slices.Concat(reserved(key), validation.IsQualifiedName(strings.ToLower(key)))
		faults = append(faults, invalid("exported annotation", key, complaints))
	}
	return cmp.Or(faults...)
}

func reserved(key string) (complaints []string) {
	if strings.HasPrefix(strings.ToLower(key), v1alpha1.Prefix) {
		return []string{"the prefix " + v1alpha1.Prefix + " is reserved"}
	}
	return nil
}

func validateShard(shard *v1alpha1.Shard) error {
	total := CountedIn(shard).Total
	for _, group := range shard.Groups {
		total += len(group.Addresses)
	}
	if total > v1alpha1.MaxEndpoints {
		return fmt.Errorf("it has more than %d endpoints", v1alpha1.MaxEndpoints)
	}
	for _, group := range shard.Groups {
		if err := validateGroup(group, shard.AddressType); err != nil {
			return err
		}
	}
	for _, group := range shard.Counted {
		if group.Count < 1 || len(group.Hostnames) > int(group.Count) {
			return errors.New("a group counts no endpoint, or fewer than it has hostnames")
		}
		if err := validateNames(group.Zone, group.Hostnames); err != nil {
			return err
		}
	}
	return validateShardPorts(shard.Ports)
}

func validateShardPorts(ofShard []discoveryv1.EndpointPort) error {
	var ports []mcs.ServicePort
	for _, port := range ofShard {
		ports = append(ports, mcs.ServicePort{
			Name:        ptr.Deref(port.Name, ""),
			Protocol:    ptr.Deref(port.Protocol, corev1.ProtocolTCP),
			Port:        ptr.Deref(port.Port, 1),
			AppProtocol: port.AppProtocol,
		})
	}
	return validatePorts(ports, v1alpha1.KindEndpoints)
}

func validateGroup(group v1alpha1.EndpointGroup, addressType discoveryv1.AddressType) error {
	if len(group.Hostnames) != 0 && len(group.Hostnames) != len(group.Addresses) {
		return errors.New("a group has more or fewer hostnames than addresses")
	}
	for _, addresses := range group.Addresses {
		for address := range strings.SplitSeq(addresses, " ") {
			if !Routable(address) || strings.Contains(address, ":") != (addressType == discoveryv1.AddressTypeIPv6) {
				return fmt.Errorf("%.64q is not an %s address that another cluster could reach", address, addressType)
			}
		}
	}
	return validateNames(group.Zone, group.Hostnames)
}

func validateNames(zone string, hostnames []string) error {
	if len(zone) > v1alpha1.MaxZoneLength { // A reader repeats it for each endpoint.
		return fmt.Errorf("a zone has more than %d characters", v1alpha1.MaxZoneLength)
	}
	for _, hostname := range hostnames {
		if hostname != "" && len(validation.IsDNS1123Label(hostname)) > 0 {
			return fmt.Errorf("the hostname %.64q is not a DNS label", hostname)
		}
	}
	return nil
}

func validatePorts(ports []mcs.ServicePort, of v1alpha1.ResourceKind) error {
	if len(ports) > v1alpha1.MaxPorts {
		return fmt.Errorf("it has more than %d ports", v1alpha1.MaxPorts)
	}
	var faults []error
	for i, port := range ports {
		number := fmt.Sprintf("%d/%s", port.Port, port.Protocol)
		faults = append(faults,
			invalid("port", number, validation.IsValidPortNum(int(port.Port))),
			oneOf("protocol", port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP))
		if port.Name != "" {
			faults = append(faults, invalid("port name", port.Name, validation.IsDNS1123Label(port.Name)))
		}
		if protocol := port.AppProtocol; protocol != nil {
			faults = append(faults, invalid("appProtocol", *protocol, validation.IsQualifiedName(*protocol)))
		}
		repeats := func(earlier mcs.ServicePort) bool {
			// Several ports of a Service may have one target, so in a shard only the names must differ.
			sameNumber := earlier.Port == port.Port && earlier.Protocol == port.Protocol
			return earlier.Name == port.Name || sameNumber && of == v1alpha1.KindService
		}
		if slices.ContainsFunc(ports[:i], repeats) {
			faults = append(faults, fmt.Errorf("it has the port %.64q, or %s, twice", port.Name, number))
		}
	}
	return cmp.Or(faults...)
}

func invalid(what, value string, complaints []string) error {
	if len(complaints) == 0 {
		return nil
	}
	return fmt.Errorf("the %s %.80q is not valid: %s", what, value, complaints[0])
}

func oneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("the %s %.64q is not one of %q", field, value, allowed)
}
