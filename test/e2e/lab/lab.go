//go:build linux

// Package lab runs a leader and its members, of real nodes on one Linux machine:
// kubelet, containerd, kube-proxy and CoreDNS, each node in namespaces of its own.
// No namespace has a name or a route to the host, and all end with this process.
package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/hack/build"
)

// Options describe a lab.
type Options struct {
	// Dir gets a kubeconfig for each cluster, and a directory for each node.
	Dir string
	// Apart leaves the members no way to each other but between their gateway candidates. Their
	// CNI masquerades, and the ICMP that tells of a packet too big is lost. Without it the network is flat.
	Apart bool
	// AsFound gives clusters that were never meant to be joined. The members have the same Pod CIDRs, which
	// their Nodes do not tell, and no way to each other but the load balancers of east and west.
	// A third member, north, is behind NAT and has only IPv4.
	AsFound bool
	// North adds a third member to a lab that is Apart. Its one Node is its gateway, and it gets no load balancer.
	North bool
	// LoadBalancers gives east and west one each, which the other members can reach. AsFound implies it.
	LoadBalancers bool
	// Policies makes the members enforce NetworkPolicy, with kube-router's controller on each node.
	// It does so for IPv4 only: IPv6 passes whatever a policy says.
	Policies bool
	// NAT hides west's gateways, in a lab that is Apart. Only the answers to their own packets reach them.
	NAT bool
	// CNI is the members'. The default is Bridge. Cloud implies LoadBalancers.
	CNI CNI
	// OnlyLeader leaves out the members, and every image but those that a cluster needs to start.
	OnlyLeader bool
	// Images is an archive that SaveImages has written. Without one the images are built.
	Images string
	// Paths are those that Install deploys, as `atollctl deploy member --paths` takes them. Empty leaves it the choice.
	Paths string
}

// Flat tells whether all Pods reach each other without Atoll.
func (o Options) Flat() bool { return !o.Apart && !o.AsFound }

func (o Options) validate() error {
	switch {
	case o.Apart && o.AsFound:
		return errors.New("a lab is either apart or as found: choose one")
	case o.North && o.Flat():
		return errors.New("a flat lab has no north: make the lab apart too")
	case o.NAT && !o.Apart:
		return errors.New("only a lab that is apart has gateways to hide: make it apart too")
	case o.OnlyLeader && !o.Flat():
		return errors.New("a lab with only the leader has no members to set apart")
	case o.Images != "" && !o.OnlyLeader:
		return errors.New("only a lab with only the leader can take saved images: the members need atollctl built too")
	case o.CNI != "" && !slices.Contains(CNIs, o.CNI):
		return fmt.Errorf("the lab has no CNI %q: choose one of %s", o.CNI, CNIs)
	case o.CNI == Flannel && o.AsFound:
		return errors.New("flannel needs spec.podCIDRs, which Nodes as found lack: make the lab apart")
	}
	return nil
}

// Lab is a few running clusters. Atoll's image is on their nodes, and Install installs it.
type Lab struct {
	Options
	Leader, East, West *Cluster
	// North is there only with AsFound or Options.North, which it hides.
	North *Cluster

	// root is the checkout.
	root        string
	fabric      *fabric
	powerSwitch *http.Server
}

// Packages are the Debian packages that have what the lab runs.
const Packages = "containerd runc containernetworking-plugins iproute2 nftables iptables ipset conntrack " +
	"socat netcat-openbsd bind9-dnsutils busybox-static iperf3 tcpdump curl haproxy tinyproxy-bin"

// hostPrograms are those that the lab runs, besides the tools in its image.
var hostPrograms = []string{
	"containerd", "ctr", "runc", "ip", "nft", "iptables", "conntrack", "busybox", "tcpdump", "curl",
	"tinyproxy", "/usr/lib/cni/bridge",
}

// Up starts a lab, and returns once every node is Ready and resolves names. ctx
// bounds only the start. After an error nothing is left running.
func Up(ctx context.Context, o Options) (_ *Lab, err error) {
	log.SetLogger(logr.Discard())
	l := &Lab{Options: o}
	if err := l.prepare(ctx); err != nil {
		return nil, err
	}
	l.addClusters()
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("%w\nThe logs are in %s", err, l.Dir), l.Down())
		}
	}()
	if l.Images == "" {
		l.Images = l.work("images.tar")
		if err := l.buildImages(ctx); err != nil {
			return nil, err
		}
	}
	l.fabric, err = newFabric(l)
	if err != nil {
		return nil, err
	}
	group, starting := errgroup.WithContext(ctx)
	for _, c := range l.Clusters() {
		group.Go(func() error { return c.start(starting) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	l.powerSwitch, err = l.servePower()
	return l, err
}

func (l *Lab) addClusters() {
	size := 2
	if l.Apart {
		size = 3 // A gateway needs a successor.
	}
	l.Leader = l.newCluster("leader", 0, 1)
	if l.OnlyLeader {
		return
	}
	l.East = l.newCluster("east", 1, size)
	l.West = l.newCluster("west", 2, size)
	if l.AsFound || l.Options.North {
		l.North = l.newCluster("north", 3, 1)
	}
	if l.AsFound || l.LoadBalancers || l.CNI == Cloud {
		l.East.Balancer = &Balancer{Cluster: l.East}
		l.West.Balancer = &Balancer{Cluster: l.West}
	}
}

func (l *Lab) prepare(ctx context.Context) (err error) {
	if err := l.validate(); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root: it makes network namespaces and cgroups")
	}
	programs := slices.Concat(tools, hostPrograms)
	if l.Policies {
		programs = append(programs, "ipset")
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("the lab needs %s. On Debian: apt-get install %s", program, Packages)
		}
	}
	l.root, err = build.Root(ctx)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(l.Bin(), "kubelet")); err != nil {
		return errors.New("the lab needs the programs of Kubernetes: run `make lab-assets`")
	}
	l.Dir, err = filepath.Abs(l.Dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(l.work(), 0o700); err != nil {
		return fmt.Errorf("a lab is running in %s, or was killed there: stop it, or delete that directory", l.Dir)
	}
	sweepCgroups()
	return nil
}

// Bin returns the directory of the programs of Kubernetes.
func (l *Lab) Bin() string { return filepath.Join(l.root, "bin", "kubernetes", "bin") }

// work returns a path in the directory of what is built for the lab.
func (l *Lab) work(name ...string) string {
	return filepath.Join(append([]string{l.Dir, "work"}, name...)...)
}

// Members returns those of east, west and north that are there.
func (l *Lab) Members() []*Cluster {
	return slices.DeleteFunc([]*Cluster{l.East, l.West, l.North}, func(c *Cluster) bool { return c == nil })
}

// Clusters returns the leader and the members.
func (l *Lab) Clusters() []*Cluster { return append([]*Cluster{l.Leader}, l.Members()...) }

// Kubeconfig returns the value of KUBECONFIG that has a context for each cluster.
func (l *Lab) Kubeconfig() string {
	var paths []string
	for _, c := range l.Clusters() {
		paths = append(paths, c.kubeconfig())
	}
	return strings.Join(paths, ":")
}

// Shell runs a script in the checkout as a user of the lab would, with atollctl,
// kubectl and helm on the PATH. It returns all that was printed, or an error that has it.
func (l *Lab) Shell(ctx context.Context, script string) (string, error) {
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = l.root
	cmd.WaitDelay = time.Second
	cmd.Env = append(os.Environ(), "KUBECONFIG="+l.Kubeconfig(), "HOME="+l.work(), "TMPDIR="+l.work(),
		"HTTPS_PROXY="+l.fabric.proxyURL, "NO_PROXY=", "no_proxy=", // Whatever is dialled, nothing leaves the lab.
		"PATH="+strings.Join([]string{l.work(), filepath.Join(l.root, "bin"), os.Getenv("PATH")}, ":"))
	return output(cmd)
}

// Fabric runs a script in the network between the nodes, where each cluster has a bridge of its name.
func (l *Lab) Fabric(ctx context.Context, script string) (string, error) {
	return l.fabric.run(ctx, script)
}

// Down ends every process, namespace and cgroup of the lab, and removes its data. The logs stay.
func (l *Lab) Down() (err error) {
	if l.powerSwitch != nil {
		err = l.powerSwitch.Shutdown(context.Background())
	}
	for _, c := range l.Clusters() {
		if c.Balancer != nil {
			c.Balancer.stop()
		}
		for _, n := range c.Nodes {
			err = errors.Join(err, n.PowerOff(), os.RemoveAll(n.path("lib")), os.RemoveAll(n.path("etc")))
		}
		_ = os.Remove(c.kubeconfig()) // It may not have been written.
	}
	if l.fabric != nil {
		err = errors.Join(err, l.fabric.close())
	}
	return errors.Join(err, os.RemoveAll(l.work()))
}

func output(cmd *exec.Cmd) (string, error) {
	printed, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %s: %s", cmd.Args[len(cmd.Args)-1], err.Error(), printed)
	}
	return string(printed), nil
}

// await repeats try until it succeeds, and otherwise returns its last error.
func await(ctx context.Context, try func(context.Context) error) (last error) {
	const interval, timeout = 500 * time.Millisecond, 5 * time.Minute
	err := wait.PollUntilContextTimeout(ctx, interval, timeout, true, func(ctx context.Context) (bool, error) {
		if err := try(ctx); ctx.Err() == nil {
			last = err
		}
		return last == nil && ctx.Err() == nil, nil
	})
	if err != nil {
		return errors.Join(err, last)
	}
	return nil
}
