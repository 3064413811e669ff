// Package sandbox runs a whole ClusterSet on loopback: a real etcd and
// kube-apiserver for each cluster, the shipped manifests, the real controllers
// under the shipped RBAC, and members joined by the real join code. It is the
// one harness behind `atollctl sandbox`, the demo, the tests and the benchmark.
//
// It may import internal/ctl/admin and manifests. It runs the controllers as programs, and imports none.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
)

// The names of every sandbox's set and leader.
const (
	SetName    = "sandbox"
	LeaderName = "leader"
)

// maxMembers keeps the members' networks apart, and the host alive.
const maxMembers = 16

// Options describe a sandbox.
type Options struct {
	// Dir gets the kubeconfigs, and the ID and the log of each process.
	Dir     string
	Members []string
	// Outsiders are clusters that are set up like members, but do not join.
	Outsiders []string
	Settings  v1alpha1.Settings
	// Empty leaves the members without Nodes and samples.
	Empty bool
	// Paths are those that the members offer. With Proxy each gets two replicas of the proxy.
	Paths []v1alpha1.Path
	// Registry gives each member two replicas of the leased registry.
	Registry bool
	// Consul adds a Consul, and gives the leader a catalog sync.
	Consul bool
	// FinishNamespaces empties and removes a Namespace that is deleted. Without it one stays Terminating.
	FinishNamespaces bool

	// Atoll and Assets are the controller's binary and the directory of etcd and
	// kube-apiserver. Those not given are looked for beside this executable and on the PATH.
	Atoll, Assets string
	// Profiles has Atoll's processes serve pprof.
	Profiles bool
	// APIServerFlags returns more flags for a cluster's API server.
	APIServerFlags func(cluster string) map[string]string
	// ServerEnv has more variables for every etcd and API server.
	ServerEnv []string
	// Route returns the host and port by which a member reaches the leader's API server.
	Route func(member, leader string) string
}

// Sandbox is a running set.
type Sandbox struct {
	Options
	Leader *Cluster
	// Clusters are the leader, the members and the outsiders, in that order.
	Clusters []*Cluster
	// Catalog is nil unless Options.Consul is set.
	Catalog *Consul

	// planes are by the Index of their cluster.
	planes       []plane
	closeControl func()
	// stopFinishing is nil unless Namespaces are being finished.
	stopFinishing func()
}

// Up starts a sandbox, and returns once every member sees every other. ctx
// bounds only the start. After an error nothing is left running.
func Up(ctx context.Context, o Options) (*Sandbox, error) {
	s := &Sandbox{Options: o}
	if err := s.prepare(); err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		s.Down()
		return nil, err
	}
	if s.FinishNamespaces {
		s.stopFinishing = s.startFinishingNamespaces()
	}
	return s, nil
}

// prepare checks the options, describes every process and claims the directory.
func (s *Sandbox) prepare() (err error) {
	others := slices.Concat(s.Members, s.Outsiders)
	if err := validateMembers(others); err != nil {
		return err
	}
	if err := s.findPrograms(); err != nil {
		return err
	}
	s.Dir, err = filepath.Abs(s.Dir)
	if err != nil {
		return err
	}

	s.Leader = s.newCluster(LeaderName, manifests.Leader, 0)
	s.Clusters = []*Cluster{s.Leader}
	for i, name := range others {
		s.Clusters = append(s.Clusters, s.newCluster(name, manifests.Member, i+1))
	}
	if s.Consul {
		s.Catalog, err = s.NewConsul("consul", "")
		if err != nil {
			return err
		}
		s.AddConsulSync(nil)
	}
	return s.serveControl()
}

func validateMembers(members []string) error {
	if len(members) > maxMembers {
		return fmt.Errorf("a sandbox has at most %d members", maxMembers)
	}
	for i, name := range members {
		switch err := names.ValidateClusterID(name); {
		case err != nil:
			return err
		case name == LeaderName || slices.Contains(members[:i], name):
			return fmt.Errorf("two clusters would be named %q: choose another name for the member", name)
		}
	}
	return nil
}

// start builds the clusters side by side, and then joins them into a set.
func (s *Sandbox) start(ctx context.Context) error {
	for _, p := range s.Processes() {
		_ = os.Remove(p.Log()) // An earlier sandbox's, if any.
	}
	group, starting := errgroup.WithContext(ctx)
	for _, c := range s.Clusters {
		group.Go(func() error { return s.build(starting, c) })
	}
	if s.Consul {
		group.Go(func() error { return s.Catalog.Start(starting) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.Leader.Admin().Init(ctx, SetName, LeaderName, s.Settings); err != nil {
		return err
	}
	for _, name := range s.Members {
		if err := s.Join(ctx, s.Cluster(name)); err != nil {
			return err
		}
	}
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, startTimeout, true, s.settled); err != nil {
		return fmt.Errorf("the members did not import each other (%w): see the logs in %s", err, s.Dir)
	}
	return nil
}

// Join admits a cluster under its own name, with a new token, and joins it.
func (s *Sandbox) Join(ctx context.Context, c *Cluster) error {
	address := s.Leader.Address
	if s.Route != nil {
		address = s.Route(c.Name, address)
	}
	file, err := s.Leader.Admin().CreateToken(ctx, admin.Invitation{
		ClusterID: c.Name, Server: "https://" + address, CA: string(s.Leader.Config.CAData), TTL: join.TokenLife,
	})
	if err != nil {
		return err
	}
	networks := admin.Networks{Paths: s.Paths}
	for _, p := range c.Proxies {
		networks.ProxyAddresses = append(networks.ProxyAddresses, p.Address)
	}
	if s.Empty {
		networks.PodCIDRs = []string{c.PodCIDR()} // It has no Nodes to tell it.
	}
	return c.Admin().Join(ctx, file, networks)
}

// RebuildLeader replaces the leader with a new cluster at the same address: a
// new CA, a new set of the same name, and no members.
func (s *Sandbox) RebuildLeader(ctx context.Context) error {
	if err := s.WipeLeader(ctx); err != nil {
		return err
	}
	return s.Leader.Admin().Init(ctx, SetName, LeaderName, s.Settings)
}

// WipeLeader is RebuildLeader without the making of the set.
func (s *Sandbox) WipeLeader(ctx context.Context) error {
	for _, p := range s.Leader.Processes() {
		p.Kill()
	}
	return s.build(ctx, s.Leader)
}

// settled reports whether every member is Ready and has imported the others' gateways.
func (s *Sandbox) settled(ctx context.Context) (bool, error) {
	for _, name := range s.Members {
		var (
			member  v1alpha1.MemberCluster
			imports v1alpha1.ClusterInfoImportList
		)
		err := errors.Join(
			s.Leader.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.DefaultLeaderNamespace, Name: name}, &member),
			s.Cluster(name).Client.List(ctx, &imports),
		)
		hasPeers := s.Empty || len(imports.Items) >= len(s.Members)-1 // Without Nodes there are no gateways.
		unlinked := func(peer v1alpha1.ClusterInfoImport) bool { return peer.Spec.Proxy != nil && !peer.ProxyUp() }
		hasPeers = hasPeers && !slices.ContainsFunc(imports.Items, unlinked)
		if err != nil || member.Status.State != v1alpha1.MemberReady || !hasPeers {
			return false, err
		}
	}
	return true, nil
}

// Cluster returns the cluster of that name, or nil.
func (s *Sandbox) Cluster(name string) *Cluster {
	if i := slices.IndexFunc(s.Clusters, func(c *Cluster) bool { return c.Name == name }); i >= 0 {
		return s.Clusters[i]
	}
	return nil
}

// Processes returns every process.
func (s *Sandbox) Processes() (all []*Process) {
	for _, c := range s.Clusters {
		all = append(all, c.Processes()...)
	}
	if s.Consul {
		all = append(all, s.Catalog.Process)
	}
	return all
}

// Down stops every process, and removes every file that the sandbox wrote, but for the logs.
func (s *Sandbox) Down() {
	s.closeControl()
	if s.stopFinishing != nil {
		s.stopFinishing()
	}
	var clusters sync.WaitGroup
	for _, c := range s.Clusters {
		clusters.Go(func() {
			for _, p := range c.Proxies {
				p.Kill() // It would wait for a replica to take its place.
			}
			for _, p := range c.Own() {
				p.Stop()
			}
			c.APIServer.Kill() // Its data goes too, so there is nothing to wait for.
			c.Etcd.Kill()
		})
	}
	clusters.Wait()
	if s.Consul {
		s.Catalog.Kill()
	}
	s.removeFiles()
}

// removeFiles goes by name, since the directory may have files of the user's own. Not every name has a file.
func (s *Sandbox) removeFiles() {
	for _, c := range s.Clusters {
		_ = os.Remove(c.Kubeconfig)
		_ = os.Remove(s.RegistryCA(c))
	}
	for _, p := range s.Processes() {
		_ = os.Remove(filepath.Join(s.Dir, p.name+".metrics"))
		_ = os.Remove(filepath.Join(s.Dir, p.name+".addr"))
	}
	if s.Consul {
		_ = os.Remove(filepath.Join(s.Dir, consulDNSFile))
	}
	_ = os.RemoveAll(stateDir(s.Dir))
}

func stateDir(dir string) string { return filepath.Join(dir, ".atoll-sandbox") }
