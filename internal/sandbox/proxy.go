package sandbox

import (
	"context"
	"fmt"
	"net/netip"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
)

// Proxy is a replica of a member's proxy. It links to its peers and opens its listeners,
// all on loopback. It cannot reach an endpoint, since no EndpointSlice may have such an address.
type Proxy struct {
	*Process
	// Address is where it takes links. Its listeners have the same IP, which is its own.
	Address string
	// PodIP is the made-up address under which the slices list it.
	PodIP string
}

// firstProxyPod is the number of the first proxy's address in its member's Pod network.
const firstProxyPod = 255*256 + 1

// AddProxy gives a member one more replica of the proxy. It does not start it.
func (s *Sandbox) AddProxy(c *Cluster, flags ...string) Proxy {
	// The port is ours alone, so an IP that is made from it is too.
	port := netip.MustParseAddrPort(freeAddress()).Port()
	ip := netip.AddrFrom4([4]byte{127, byte(port >> 8), byte(port), 1})
	p := Proxy{
		Address: netip.AddrPortFrom(ip, v1alpha1.DefaultProxyPort).String(),
		PodIP:   c.PodIP(firstProxyPod + len(c.Proxies)),
	}
	name := fmt.Sprint(c.Name, "-proxy-", len(c.Proxies))
	p.Process = s.newAtollProcess(c, manifests.Proxy, name,
		append([]string{"--replica-name", name, "--bind-address", p.Address, "--pod-ips", p.PodIP}, flags...))
	c.Proxies = append(c.Proxies, p)
	return p
}

// InstallProxy deploys the shipped manifests, without the Deployment.
func (s *Sandbox) InstallProxy(ctx context.Context, c *Cluster) error {
	if err := c.Admin().Deploy(ctx, manifests.Options{Role: manifests.Proxy}); err != nil {
		return err
	}
	return c.issueKubeconfig(ctx, manifests.Proxy)
}
