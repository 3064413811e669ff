package ctl

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
)

func (c *cli) initSet() *cobra.Command {
	cmd := &cobra.Command{Use: "init --clusterset NAME --cluster-id ID", Short: "Make this cluster the leader of a new set"}
	name := cmd.Flags().String("clusterset", "", "the name of the set")
	id := cmd.Flags().String("cluster-id", "", "this cluster's name within the set")
	require(cmd, "clusterset", "cluster-id")
	settings := settingsFlags(cmd)
	var tunnel v1alpha1.Tunnel
	mode := cmd.Flags().String("tunnel-mode", "", "how gateways carry traffic: WireGuard (the default), VXLAN or None")
	cmd.Flags().Int32Var(&tunnel.Port, "tunnel-port", 0, fmt.Sprintf("the UDP port on which gateways listen (default %d)", v1alpha1.DefaultTunnelPort))
	cmd.Flags().Int32Var(&tunnel.MTU, "tunnel-mtu", 0, fmt.Sprintf("the largest packet that a tunnel takes (default %d)", v1alpha1.DefaultTunnelMTU))
	return c.changing(cmd, manifests.Leader, func(ctx context.Context, a admin.Admin, _ []string) error {
		modes := []v1alpha1.TunnelMode{"", v1alpha1.TunnelWireGuard, v1alpha1.TunnelVXLAN, v1alpha1.TunnelNone}
		i := slices.IndexFunc(modes, func(m v1alpha1.TunnelMode) bool { return strings.EqualFold(string(m), strings.TrimSpace(*mode)) })
		if i < 0 {
			return fmt.Errorf("there is no tunnel mode %q: use WireGuard, VXLAN or None", *mode)
		}
		given := settings()
		tunnel.Mode = modes[i]
		given.Tunnel = tunnel
		return a.Init(ctx, *name, *id, given)
	})
}

// settingsFlags adds the flags of a set's settings. The result returns those that were given.
func settingsFlags(cmd *cobra.Command) func() v1alpha1.Settings {
	duration := func(name string, value time.Duration, usage string) func() *metav1.Duration {
		given := cmd.Flags().Duration(name, value, usage)
		return func() *metav1.Duration {
			if !cmd.Flags().Changed(name) {
				return nil
			}
			return &metav1.Duration{Duration: *given}
		}
	}
	lease := duration("lease-duration", v1alpha1.DefaultLeaseDuration, "how long a member may be silent before it is Unreachable")
	evict := duration("evict-after", v1alpha1.DefaultEvictAfter, "how long a member may be Unreachable before its records are removed")
	return func() v1alpha1.Settings { return v1alpha1.Settings{LeaseDuration: lease(), EvictAfter: evict()} }
}

func (c *cli) join() *cobra.Command {
	var networks admin.Networks
	cmd := &cobra.Command{Use: "join -f FILE", Short: "Make this cluster a member, or give a member a new credential"}
	path := cmd.Flags().StringP("filename", "f", "", "the join file, or - for standard input")
	cmd.Flags().StringSliceVar(&networks.PodCIDRs, "pod-cidrs", nil, "this cluster's Pod networks, if its Nodes do not tell them")
	cmd.Flags().StringSliceVar(&networks.ServiceCIDRs, "service-cidrs", nil, "this cluster's Service networks, if it does not serve the ServiceCIDR API")
	network := cmd.Flags().String("network", "", "a name for the network of this cluster's Pods; members that give the same one reach each other directly")
	require(cmd, "filename")
	return c.changing(cmd, manifests.Member, func(ctx context.Context, a admin.Admin, _ []string) error {
		if cmd.Flags().Changed("network") {
			networks.Name = network
		}
		file, err := c.readJoinFile(*path)
		if err != nil {
			return fmt.Errorf("cannot use %s: %w", *path, err)
		}
		return a.Join(ctx, file, networks)
	})
}

func (c *cli) leave() *cobra.Command {
	return c.changing(&cobra.Command{Use: "leave", Short: "Take this cluster out of its set"}, manifests.Member,
		func(ctx context.Context, a admin.Admin, _ []string) error { return a.Leave(ctx) })
}

func (c *cli) destroy() *cobra.Command {
	return c.changing(&cobra.Command{Use: "destroy", Short: "On the leader, end a set that has no members left"}, manifests.Leader,
		func(ctx context.Context, a admin.Admin, _ []string) error { return a.Destroy(ctx) })
}

func (c *cli) removeMember() *cobra.Command {
	return c.onMember("member", "On the leader, revoke a member's access and remove all that it exported", admin.Admin.RemoveMember)
}

// onMember returns a command of the leader's whose argument is a cluster ID.
func (c *cli) onMember(name, short string, do func(admin.Admin, context.Context, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ID", Short: short, Args: takes("the member's cluster ID"), ValidArgsFunction: members.complete(c)}
	return c.changing(cmd, manifests.Leader, func(ctx context.Context, a admin.Admin, args []string) error { return do(a, ctx, args[0]) })
}

// onPeer returns a command of a member's whose argument is a cluster ID.
func (c *cli) onPeer(name, short string, do func(admin.Admin, context.Context, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ID", Short: short, Args: takes("a cluster ID"), ValidArgsFunction: clusterInfoImports.complete(c)}
	return c.changing(cmd, manifests.Member, func(ctx context.Context, a admin.Admin, args []string) error { return do(a, ctx, args[0]) })
}

func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

// readJoinFile takes - for standard input.
func (c *cli) readJoinFile(path string) (join.File, error) {
	if path == "-" {
		return join.ReadFile(c.In)
	}
	opened, err := os.Open(path)
	if err != nil {
		return join.File{}, fmt.Errorf("%w: give the file that `atollctl create membertoken` wrote on the leader", err)
	}
	defer opened.Close()
	return join.ReadFile(opened)
}
