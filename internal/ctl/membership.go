package ctl

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
)

// tunnelModes has what --tunnel-mode takes, in lower case. Leaving it out keeps the set's mode.
var tunnelModes = map[string]v1alpha1.TunnelMode{
	"":          "",
	"wireguard": v1alpha1.TunnelWireGuard,
	"vxlan":     v1alpha1.TunnelVXLAN,
	"none":      v1alpha1.TunnelNone,
}

func (c *cli) initSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --clusterset NAME --cluster-id ID",
		Short: "Make this cluster the leader of a new set, or change the settings of the one that it leads",
	}
	name := cmd.Flags().String("clusterset", "", "the name of the set; one that exists keeps its own")
	id := cmd.Flags().String("cluster-id", "", "this cluster's name within the set")
	addSettingsFlags(cmd)
	modeName := cmd.Flags().String("tunnel-mode", "",
		"how gateways carry traffic: WireGuard (the default), VXLAN or None")
	port := cmd.Flags().Int32("tunnel-port", 0,
		fmt.Sprintf("the UDP port on which gateways listen (default %d)", v1alpha1.DefaultTunnelPort))
	mtu := cmd.Flags().Int32("tunnel-mtu", 0,
		fmt.Sprintf("the largest packet that a tunnel takes (default %d)", v1alpha1.DefaultTunnelMTU))
	return c.changing(cmd, manifests.Leader, func(ctx context.Context, a admin.Admin, _ []string) error {
		mode, known := tunnelModes[strings.ToLower(strings.TrimSpace(*modeName))]
		if !known {
			return fmt.Errorf("there is no tunnel mode %q: use WireGuard, VXLAN or None", *modeName)
		}
		settings := givenSettings(cmd)
		settings.Tunnel = v1alpha1.Tunnel{Mode: mode, Port: *port, MTU: *mtu}
		return a.Init(ctx, *name, *id, settings)
	})
}

// addSettingsFlags adds the flags that givenSettings reads.
func addSettingsFlags(cmd *cobra.Command) {
	cmd.Flags().Duration("lease-duration", v1alpha1.DefaultLeaseDuration,
		"how long a member may be silent before it is Unreachable")
	cmd.Flags().Duration("evict-after", v1alpha1.DefaultEvictAfter,
		"how long a member may be Unreachable before its records are removed")
}

// givenSettings leaves out the settings whose flags were not given, so that an existing set keeps its own.
func givenSettings(cmd *cobra.Command) v1alpha1.Settings {
	return v1alpha1.Settings{
		LeaseDuration: givenDuration(cmd, "lease-duration"),
		EvictAfter:    givenDuration(cmd, "evict-after"),
	}
}

func givenDuration(cmd *cobra.Command, flag string) *metav1.Duration {
	if value, err := cmd.Flags().GetDuration(flag); err == nil && cmd.Flags().Changed(flag) {
		return &metav1.Duration{Duration: value}
	}
	return nil
}

// ingresses has what --ingress takes, in lower case. Leaving it out keeps the member's.
var ingresses = map[string]v1alpha1.Ingress{"": "", "exported": v1alpha1.IngressExported, "all": v1alpha1.IngressAll}

func (c *cli) join() *cobra.Command {
	var networks admin.Networks
	cmd := &cobra.Command{Use: "join -f FILE", Short: "Make this cluster a member, or give a member a new credential"}
	path := cmd.Flags().StringP("filename", "f", "", "the join file, or - for standard input")
	cmd.Flags().StringSliceVar(&networks.PodCIDRs, "pod-cidrs", nil,
		"this cluster's Pod networks, if they cannot be read from its Nodes")
	cmd.Flags().StringSliceVar(&networks.ServiceCIDRs, "service-cidrs", nil,
		"this cluster's Service networks, if it does not serve the ServiceCIDR API")
	network := cmd.Flags().String("network", "",
		"a name for the network of this cluster's Pods; members that give the same one reach each other directly")
	ingress := cmd.Flags().String("ingress", "",
		"what peers may connect to through a tunnel: Exported endpoints (the default), or All Pods")
	pathNames := cmd.Flags().StringSlice("paths", nil,
		"the paths to offer peers: tunnel, proxy or both; by default those that are deployed and can work here")
	cmd.Flags().StringSliceVar(&networks.ProxyAddresses, "proxy-addresses", nil,
		"where peers dial this cluster's proxy, as HOST:PORT; by default the addresses of the Service atoll-proxy")
	createNamespaces := cmd.Flags().Bool("create-namespaces", false,
		"create the Namespace of an imported Service if this cluster lacks it; none is ever deleted")
	requireFlags(cmd, "filename")
	return c.changing(cmd, manifests.Member, func(ctx context.Context, a admin.Admin, _ []string) error {
		if cmd.Flags().Changed("network") {
			networks.Name = network
		}
		if cmd.Flags().Changed("create-namespaces") {
			networks.CreateNamespaces = createNamespaces
		}
		var known bool
		networks.Ingress, known = ingresses[strings.ToLower(strings.TrimSpace(*ingress))]
		if !known {
			return fmt.Errorf("there is no ingress %q: use Exported or All", *ingress)
		}
		var err error
		if cmd.Flags().Changed("paths") {
			networks.Paths, err = parsePaths(*pathNames)
			if err != nil {
				return err
			}
		}
		file, err := c.readJoinFile(*path)
		if err != nil {
			return fmt.Errorf("cannot use %s: %w", *path, err)
		}
		return a.Join(ctx, file, networks)
	})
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
