// Package names makes the name of every object that Atoll derives. Names on the
// leader join DNS labels with dots, which no label contains, so they cannot
// collide. Nothing parses a name: ownership is in labels and fields.
package names

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Objects of which there is one.
const (
	// LeaderElection and MemberElection are the Leases that elect a replica. The
	// dot keeps them apart from the members' Leases.
	LeaderElection = "leader.atoll.dev"
	MemberElection = "member.atoll.dev"
	// JoinSecret is where `atollctl join` puts the credential.
	JoinSecret = "atoll-join"
	// MemberAccessRole is what members may do on the leader.
	MemberAccessRole = "atoll-member-access"
	// Webhook names the webhook's Service, Secret and configuration.
	Webhook = "atoll-webhook"
)

// ClusterInfoExport names the ResourceExport of a member's gateway.
func ClusterInfoExport(clusterID string) string { return clusterID + ".clusterinfo" }

// ClusterInfoImport names the ResourceImport of a member's gateway.
func ClusterInfoImport(clusterID string) string { return "clusterinfo." + clusterID }

// MemberAccount names a member's ServiceAccount and RoleBinding on the leader.
func MemberAccount(clusterID string) string { return "member-" + clusterID }

// ValidateClusterID says why id cannot name a cluster.
func ValidateClusterID(id string) error {
	if id == "local" {
		return errors.New(`the cluster ID "local" is reserved: choose another`)
	}
	return ValidateLabel("cluster ID", id)
}

// ValidateLabel says why value, which is a what, is not a DNS label.
func ValidateLabel(what, value string) error {
	if len(validation.IsDNS1123Label(value)) > 0 {
		return fmt.Errorf("the %s %.80q is not valid: use up to 63 lower-case letters, digits and inner hyphens", what, value)
	}
	return nil
}
