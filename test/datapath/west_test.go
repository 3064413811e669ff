// Package datapath tests the plan, and with the tag lab what the kernel makes of it.
package datapath

import (
	"encoding/base64"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/network/datapath"
)

// The Nodes of the member, as indexes.
const (
	worker = iota
	gateway
	standby
)

// west returns the facts on one Node of the dual-stack member west, whose one peer is east.
func west(node int, mode v1alpha1.TunnelMode) datapath.Facts {
	nodes := []corev1.Node{westNode(worker), westNode(gateway), westNode(standby)}
	return datapath.Facts{
		Set: &v1alpha1.ClusterSet{
			Spec: v1alpha1.ClusterSetSpec{ClusterID: "west"},
			Status: v1alpha1.ClusterSetStatus{
				PodCIDRs:     []string{"10.102.0.0/16", "fd00:102::/48"},
				ServiceCIDRs: []string{"10.96.0.0/16"},
				Settings:     v1alpha1.Settings{Tunnel: v1alpha1.Tunnel{Mode: mode}},
				Peers:        []v1alpha1.Peer{{ClusterID: "east", State: v1alpha1.MemberReady}},
			},
		},
		Node:  &nodes[node],
		Nodes: nodes,
		Gateway: &v1alpha1.ClusterGateway{
			Spec: v1alpha1.ClusterGatewaySpec{NodeName: "west-1", Gateway: v1alpha1.Gateway{GatewayIP: "192.0.2.11"}},
		},
		Imports: []v1alpha1.ClusterInfoImport{peer("east", "198.51.100.1", "10.101.0.0/16", "fd00:101::/48")},
	}
}

func westNode(i int) corev1.Node {
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   fmt.Sprint("west-", i),
			Labels: map[string]string{v1alpha1.GatewayCandidate: fmt.Sprint(i != worker)},
		},
		Spec: corev1.NodeSpec{
			PodCIDRs: []string{fmt.Sprintf("10.102.%d.0/24", i), fmt.Sprintf("fd00:102:0:%d::/64", i)},
		},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.1", i)}},
		},
	}
}

// peer returns an import whose key follows from its gateway's address.
func peer(id, gatewayIP string, podCIDRs ...string) v1alpha1.ClusterInfoImport {
	key := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%-32s", gatewayIP))
	return v1alpha1.ClusterInfoImport{
		ObjectMeta: metav1.ObjectMeta{Name: id},
		Spec: v1alpha1.ClusterInfoImportSpec{
			ClusterID: id,
			ClusterInfo: v1alpha1.ClusterInfo{
				Gateways: []v1alpha1.Gateway{{GatewayIP: gatewayIP, PublicKey: key}},
				PodCIDRs: podCIDRs,
			},
		},
	}
}
