// Package names makes the name of every object that Atoll derives. Names on the
// leader join DNS labels with dots, which no label contains, so they cannot
// collide. Ownership is in labels and fields, never in a name alone.
// It imports nothing of Atoll's.
package names

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Objects of which there is one.
const (
	// LeaderElection and the next two are the Leases that elect a replica. The
	// dot keeps them apart from the members' Leases.
	LeaderElection = "leader.atoll.dev"
	MemberElection = "member.atoll.dev"
	ConsulElection = "consul-sync.atoll.dev"
	// JoinSecret is where `atollctl join` puts the credential.
	JoinSecret = "atoll-join"
	// RenewedToken is the Secret in which a controller keeps the successor of a token that someone else manages.
	RenewedToken = "atoll-renewed-token"
	// MemberAccessRole is what members may do on the leader.
	MemberAccessRole = "atoll-member-access"
	// Agent names the agent's DaemonSet and ServiceAccount.
	Agent = "atoll-agent"
	// Proxy names the proxy's Deployment, Service and ServiceAccount.
	Proxy = "atoll-proxy"
	// ProxySecret has the key that a member's proxies share.
	ProxySecret = "atoll-proxy-key"
	// RegistrySecret has the registry's certificate.
	RegistrySecret = "atoll-registry-tls"
	// Webhook names the webhook's Service, Secret and configuration.
	Webhook = "atoll-webhook"
)

// AgentLease names the Lease of the agent on a gateway candidate. The agents' admission
// policy derives the same name, and cannot hash. So a Node that leaves no room for the prefix goes without.
func AgentLease(node string) string {
	if name := "gateway." + node; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return node
}

// ProxyLease names the Lease of one replica of the proxy.
func ProxyLease(replica string) string { return "proxy." + replica }

// ClusterInfoExport names the ResourceExport of a member's gateway.
func ClusterInfoExport(clusterID string) string { return clusterID + ".clusterinfo" }

// ClusterInfoImport names the ResourceImport of a member's gateway.
func ClusterInfoImport(clusterID string) string { return "clusterinfo." + clusterID }

// ServiceExport names the ResourceExport of a member's Service.
func ServiceExport(clusterID string, service types.NamespacedName) string {
	return clusterID + "." + ServiceImport(service)
}

// ServiceImport names the ResourceImport of a Service.
func ServiceImport(service types.NamespacedName) string {
	return "service." + service.Namespace + "." + service.Name
}

// ShardPrefix begins the name of every shard of a member's Service.
func ShardPrefix(clusterID string, service types.NamespacedName) string {
	return clusterID + ".endpoints." + service.Namespace + "." + service.Name + "."
}

// Shard names the ResourceExport of an EndpointSlice. The address type counts,
// since an imported slice cannot change its own.
func Shard(clusterID string, service types.NamespacedName, slice string, addressType discoveryv1.AddressType) string {
	return ShardPrefix(clusterID, service) + hash(slice+"/"+string(addressType))
}

// ImportedSlice names the EndpointSlice that is made from a shard.
func ImportedSlice(service, clusterID, shard string) string {
	return service + "." + clusterID + "." + hash(shard)
}

// ProxiedSlice names the EndpointSlice that leads to a shard's endpoints through the proxies.
func ProxiedSlice(service, clusterID, shard string, addressType discoveryv1.AddressType) string {
	return ImportedSlice(service, clusterID, shard+"/proxied/"+string(addressType))
}

// Splitter names the EndpointSlice that leads a weighted Service's traffic to the proxies.
func Splitter(service string, addressType discoveryv1.AddressType) string {
	return service + ".local." + strings.ToLower(string(addressType))
}

// GlobalSlice names the copy of an imported EndpointSlice that is attached to a global Service.
func GlobalSlice(imported string) string { return imported + globalSuffix }

// IsGlobalSlice reports whether GlobalSlice could return name.
func IsGlobalSlice(name string) bool {
	imported, isCopy := strings.CutSuffix(name, globalSuffix)
	_, _, isImported := SplitImportedSlice(imported)
	return isCopy && isImported
}

const globalSuffix = ".global"

// HostService names the Service that gives an address to a remote Pod of a headless Service.
// The empty hostname stands for all of a peer's Pods that have none.
func HostService(service, clusterID, hostname string) string {
	return fmt.Sprintf("pod-%.42s-%s", service, hash(service+"/"+clusterID+"/"+hostname))
}

// HostSlice names an EndpointSlice of such a Service.
func HostSlice(hostService string, addressType discoveryv1.AddressType) string {
	return hostService + "." + strings.ToLower(string(addressType))
}

// SplitImportedSlice undoes ImportedSlice, if that could have made name.
func SplitImportedSlice(name string) (service, clusterID string, ok bool) {
	parts := strings.Split(name, ".")
	if len(parts) != 3 {
		return "", "", false
	}
	return parts[0], parts[1], true
}

// PackedSlice names a Service's nth EndpointSlice from one of Atoll's own sources.
func PackedSlice(service, source string, n int) string {
	return fmt.Sprint(service, ".", source, ".", n)
}

// DerivedService names the Service that holds an import's ClusterSet IPs.
func DerivedService(service string) string {
	if len(service)+len(derivedSuffix) <= validation.DNS1035LabelMaxLength {
		return service + derivedSuffix
	}
	tail := "-" + hash(service) + derivedSuffix
	return service[:validation.DNS1035LabelMaxLength-len(tail)] + tail
}

// SpareDerivedService is in place of DerivedService where the API server refuses that name.
// Before Kubernetes relaxed its rule, the name of a Service could not begin with a digit.
func SpareDerivedService(service string) string { return "svc-" + hash(service) + derivedSuffix }

// MayBeDerived reports whether DerivedService could return name.
func MayBeDerived(name string) bool { return strings.HasSuffix(name, derivedSuffix) }

// derivedSuffix ends the name of every derived Service.
const derivedSuffix = "-clusterset"

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// MemberAccount names a member's ServiceAccount and RoleBinding on the leader.
func MemberAccount(clusterID string) string { return "member-" + clusterID }

// MemberRenewal names the Role and RoleBinding that let a member renew and end its token.
func MemberRenewal(clusterID string) string { return MemberAccount(clusterID) + ".renewal" }

// MemberInvitation names the empty Secret on the leader to which the tokens of a member's join files are bound.
func MemberInvitation(clusterID string) string { return MemberAccount(clusterID) + ".join" }

// ValidateClusterID says why id cannot name a cluster.
func ValidateClusterID(id string) error {
	if id == "local" {
		return errors.New(`the cluster ID "local" is reserved: choose another`)
	}
	return ValidateLabel("cluster ID", id)
}

// CleanNamespaces trims and lowers the entries of lists in place, and says which is neither a Namespace nor "*".
func CleanNamespaces(lists ...[]string) error {
	for _, list := range lists {
		for i := range list {
			list[i] = strings.ToLower(strings.TrimSpace(list[i]))
			if err := ValidateLabel("Namespace", list[i]); err != nil && list[i] != "*" {
				return err
			}
		}
	}
	return nil
}

// ValidateLabel says why value is not a DNS label. The message calls it what, such as "Namespace".
func ValidateLabel(what, value string) error {
	if len(validation.IsDNS1123Label(value)) > 0 {
		return fmt.Errorf("the %s %.80q is not valid: use up to 63 lower-case letters, digits and inner hyphens",
			what, value)
	}
	return nil
}
