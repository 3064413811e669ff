//go:build linux

package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// Cluster is one cluster. Its first node has the control plane, and runs Pods too.
type Cluster struct {
	Lab  *Lab
	Name string
	// Index sets its addresses apart. The Service CIDRs are the same in all.
	Index int
	Nodes []*Node
	// Balancer serves its Services of type LoadBalancer. Without one they stay pending.
	Balancer *Balancer

	Config *rest.Config
	Client client.WithWatch

	// One certificate, one key and one administrator's token serve every component.
	Certificate, Key, AccountKey, Token string
}

func (l *Lab) newCluster(name string, index, nodes int) *Cluster {
	c := &Cluster{Lab: l, Name: name, Index: index, Token: rand.Text()}
	for n := 1; n <= nodes; n++ {
		c.Nodes = append(c.Nodes, &Node{Cluster: c, Name: fmt.Sprintf("%s-%d", name, n), Index: n})
	}
	return c
}

// Router returns the fabric's IPv4 address on the cluster's network.
func (c *Cluster) Router() string { return fmt.Sprintf("172.30.%d.1", c.Index) }

// Router6 is Router for IPv6.
func (c *Cluster) Router6() string { return fmt.Sprintf("fd00:30:%d::1", c.Index) }

// DualStack tells whether the cluster's Pods and Services have IPv6 too.
func (c *Cluster) DualStack() bool { return !c.Lab.AsFound || c != c.Lab.North }

// PublicIP returns the address of the cluster's load balancer or, if it is behind NAT, of that.
func (c *Cluster) PublicIP() string { return fmt.Sprintf("198.51.100.%d", c.Index) }

// podNetwork is the number that is in all the cluster's Pod addresses.
func (c *Cluster) podNetwork() int {
	if c.Lab.AsFound {
		return 244
	}
	return 100 + c.Index
}

// PodCIDR returns the cluster's IPv4 Pod network.
func (c *Cluster) PodCIDR() string { return fmt.Sprintf("10.%d.0.0/16", c.podNetwork()) }

// PodCIDR6 is PodCIDR for IPv6.
func (c *Cluster) PodCIDR6() string { return fmt.Sprintf("fd00:%d::/48", c.podNetwork()) }

// EnforcesPolicies tells whether NetworkPolicy has any effect in the cluster.
func (c *Cluster) EnforcesPolicies() bool { return c.Lab.Policies && c != c.Lab.Leader }

// ProxyMode returns the mode of the cluster's kube-proxy. The members differ, so every test meets both.
func (c *Cluster) ProxyMode() string { return []string{"nftables", "iptables"}[c.Index%2] }

// Server returns the host and port of the API server.
func (c *Cluster) Server() string { return c.Nodes[0].IP() + ":6443" }

func (c *Cluster) kubeconfig() string { return filepath.Join(c.Lab.Dir, c.Name+".kubeconfig") }

func (c *Cluster) start(ctx context.Context) error {
	if err := c.issueCredentials(); err != nil {
		return err
	}
	if err := c.Nodes[0].PowerOn(); err != nil {
		return err
	}
	dns, err := render(c, "dns.yaml")
	if err != nil {
		return err
	}
	objects, err := manifests.Decode(dns)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, n := range c.Nodes {
		objects = append(objects, n.object())
		group.Go(n.PowerOn)
	}
	for _, obj := range objects {
		group.Go(func() error {
			return await(ctx, func(ctx context.Context) error {
				return client.IgnoreAlreadyExists(c.Client.Create(ctx, obj))
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if c.Balancer != nil {
		if err := c.Balancer.start(ctx); err != nil {
			return err
		}
	}
	return c.AwaitReady(ctx)
}

// object is the Node as it is before its kubelet first reports.
func (n *Node) object() *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	if !n.Cluster.Lab.AsFound {
		node.Spec.PodCIDRs = []string{n.PodCIDR(), n.PodCIDR6()}
	}
	if n.ControlPlane() {
		node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	}
	return node
}

// issueCredentials also writes the kubeconfig for users, who come through the fabric's proxy.
func (c *Cluster) issueCredentials() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(
		c.Nodes[0].IP(), []net.IP{net.IPv4(10, 96, 0, 1)}, []string{"kubernetes.default.svc"})
	if err != nil {
		return err
	}
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.Certificate, c.Key, c.AccountKey = string(certificate), string(key), string(accountKey)

	config := clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{c.Name: {
			Server:                   "https://" + c.Server(),
			CertificateAuthorityData: certificate,
			ProxyURL:                 c.Lab.fabric.proxyURL,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.Name: {Token: c.Token}},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	}
	if err := clientcmd.WriteToFile(config, c.kubeconfig()); err != nil {
		return err
	}
	c.Config, err = clientcmd.NewDefaultClientConfig(config, nil).ClientConfig()
	if err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: kube.Scheme})
	return err
}

// AwaitReady waits until every Node is Ready, and the cluster's DNS answers on each.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	if err := await(ctx, func(ctx context.Context) error {
		_, err := c.Lab.Shell(ctx, "kubectl --context "+c.Name+" wait node --all --for condition=Ready --timeout 1m")
		return err
	}); err != nil {
		return err
	}
	if c.EnforcesPolicies() {
		if err := c.awaitEnforcers(ctx); err != nil {
			return err
		}
	}
	return c.AwaitZone(ctx, "cluster.local")
}

// awaitEnforcers waits until each node's enforcer has hooked itself in. One that cannot would let all through.
func (c *Cluster) awaitEnforcers(ctx context.Context) error {
	return await(ctx, func(ctx context.Context) error {
		for _, n := range c.Nodes {
			if _, err := n.Run(ctx, "iptables --list-rules KUBE-ROUTER-FORWARD"); err != nil {
				return fmt.Errorf("%s does not enforce NetworkPolicy: see its netpol.log: %w", n.Name, err)
			}
		}
		return nil
	})
}

// AwaitZone waits until the cluster's DNS answers for a zone, on every node.
func (c *Cluster) AwaitZone(ctx context.Context, zone string) error {
	return await(ctx, func(ctx context.Context) error {
		for _, n := range c.Nodes {
			answer, err := n.Run(ctx, "dig +short +time=1 +tries=1 @10.96.0.10 TXT dns-version."+zone)
			if !strings.HasPrefix(answer, `"`) {
				return errors.Join(fmt.Errorf("%s does not resolve on %s", zone, n.Name), err)
			}
		}
		return nil
	})
}
