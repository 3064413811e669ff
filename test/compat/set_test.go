//go:build compat

package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// lease is short, since whatever an upgrade fails to claim is dropped only a lease later. It is still long enough
// for a member's one controller to restart on a busy machine before the leader misses it.
const lease = 15 * time.Second

var (
	members = []string{"east", "west"}
	// clusters are in the order in which they are upgraded.
	clusters = []string{"leader", "east", "west"}
)

// set is a release's own `atollctl sandbox up`: its CRDs, its RBAC, its controllers, its registry and its Consul sync.
type set struct {
	release *build
	// spares are members beside the usual ones, which a test uses as it likes.
	spares []string
	// dir has the programs that the sandbox runs, and what users would keep. The sandbox's files are below it.
	dir     string
	clients map[string]client.WithWatch
	// pids are those of Atoll's processes as the test last started them, by name.
	pids map[string]string
}

// startSet runs a set until the end of the spec or the container. After a failure it keeps the logs.
func startSet(release *build, spares ...string) *set {
	GinkgoHelper()
	s := &set{
		release: release,
		spares:  spares,
		dir:     must(os.MkdirTemp("", "atoll-compat-")),
		clients: map[string]client.WithWatch{},
		pids:    map[string]string{},
	}
	DeferCleanup(s.removeFiles)
	// The sandbox runs the atoll that is beside its atollctl. A link to atollctl would be resolved.
	must(output(exec.Command("cp", release.path("atollctl"), s.dir)))
	s.provide(release)
	sandbox := s.background(exec.Command(filepath.Join(s.dir, "atollctl"), "sandbox", "up", "--dir", s.file(""),
		"--members", strings.Join(slices.Concat(members, spares), ","),
		"--registry", "--consul", "--lease-duration", lease.String()))
	Eventually(func() *gbytes.Buffer {
		if sandbox.ExitCode() >= 0 {
			StopTrying("the sandbox has ended: " + string(sandbox.Err.Contents())).Now()
		}
		return sandbox.Out
	}, "4m").Should(gbytes.Say("sandbox ready"))

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, mcs.Install, v1alpha1.AddToScheme)
	Expect(kinds.AddToScheme(scheme)).To(Succeed())
	for _, cluster := range slices.Concat(clusters, spares) {
		config := must(clientcmd.BuildConfigFromFlags("", s.file(cluster+".kubeconfig")))
		config.QPS = -1
		s.clients[cluster] = must(client.NewWithWatch(config, client.Options{Scheme: scheme}))
		for _, process := range s.processes(cluster) {
			s.pids[process] = s.read(process + ".pid")
		}
	}
	return s
}

// failed is set by the first spec that fails. A container's clean-up cannot see how its earlier specs ended.
var failed bool

var _ = JustAfterEach(func() { failed = failed || CurrentSpecReport().Failed() })

func (s *set) removeFiles() error {
	if failed || CurrentSpecReport().Failed() {
		fmt.Fprintln(os.Stderr, "The logs are in", s.file(""))
		return os.Remove(filepath.Join(s.dir, "atollctl"))
	}
	return os.RemoveAll(s.dir)
}

func (s *set) file(name string) string { return filepath.Join(s.dir, "sandbox", name) }

func (s *set) read(name string) string {
	GinkgoHelper()
	return strings.TrimSpace(string(must(os.ReadFile(s.file(name)))))
}

// processes returns the names of Atoll's own in a cluster.
func (s *set) processes(cluster string) []string {
	var names []string
	for _, path := range must(filepath.Glob(s.file(cluster + "-*.metrics"))) {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".metrics"))
	}
	return names
}

// environment reaches only this set: it has no proxy, and no Consul or cluster of the user's own.
func (s *set) environment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "CONSUL_")
	})
	var kubeconfigs []string
	for _, cluster := range slices.Concat(clusters, s.spares) {
		kubeconfigs = append(kubeconfigs, s.file(cluster+".kubeconfig"))
	}
	return append(inherited,
		"KUBECONFIG="+strings.Join(kubeconfigs, ":"),
		"PATH="+filepath.Join(tree.dir, "bin")+":"+os.Getenv("PATH"))
}

// background runs a command until the end of the spec or the container.
func (s *set) background(cmd *exec.Cmd) *gexec.Session {
	GinkgoHelper()
	cmd.Env = s.environment()
	session := must(gexec.Start(cmd, GinkgoWriter, GinkgoWriter))
	DeferCleanup(func() { session.Terminate().Wait("1m") })
	return session
}

// try runs a build's atollctl.
func (s *set) try(b *build, args ...string) (string, error) {
	cmd := exec.Command(b.path("atollctl"), args...)
	cmd.Env = s.environment()
	printed, err := output(cmd)
	if err != nil {
		err = fmt.Errorf("%w%s", err, printed)
	}
	return printed, err
}

// ctl runs a build's atollctl against a cluster, and expects it to succeed.
func (s *set) ctl(b *build, cluster string, args ...string) {
	GinkgoHelper()
	must(s.try(b, append([]string{"--context", cluster}, args...)...))
}

// provide makes a build's atoll the one that the sandbox starts from here on.
func (s *set) provide(b *build) {
	GinkgoHelper()
	link := filepath.Join(s.dir, "atoll")
	Expect(os.Symlink(b.path("atoll"), link+".next")).To(Succeed())
	Expect(os.Rename(link+".next", link)).To(Succeed())
}

// upgrade moves a cluster to the working tree as docs/upgrade.md says: first its manifests, and then its
// processes. An upgrade step in CHANGELOG.md that such a set needs belongs here too.
func (s *set) upgrade(cluster string) {
	GinkgoHelper()
	s.ctl(tree, cluster, "upgrade")
	s.restart(cluster, tree)
}

// goBack undoes upgrade, as that page says too.
func (s *set) goBack(cluster string) {
	GinkgoHelper()
	roles := []string{"member", "registry"}
	if cluster == "leader" {
		roles = []string{"leader", "consul-sync"}
	}
	for _, role := range roles {
		s.ctl(s.release, cluster, "deploy", role)
	}
	s.restart(cluster, s.release)
}

// restart replaces a cluster's processes by a build's, one at a time.
func (s *set) restart(cluster string, b *build) {
	GinkgoHelper()
	s.provide(b)
	for _, process := range s.processes(cluster) {
		must(s.try(s.release, "sandbox", "stop", process, "--dir", s.file("")))
		must(s.try(s.release, "sandbox", "start", process, "--dir", s.file("")))
		Expect(s.read(process + ".pid")).NotTo(Equal(s.pids[process]))
		s.pids[process] = s.read(process + ".pid")
	}
}

// expectNoCrash also shows that the set is as mixed as the test thinks: one that crashed would come back upgraded.
func (s *set) expectNoCrash() {
	GinkgoHelper()
	for process, pid := range s.pids {
		Expect(s.read(process+".pid")).To(Equal(pid), "%s has restarted by itself", process)
	}
}

// awaitHealth waits until a build's `atollctl status` finds nothing wrong in any cluster.
func (s *set) awaitHealth(b *build) {
	GinkgoHelper()
	for _, cluster := range clusters {
		s.awaitHealthOf(b, cluster)
	}
}

func (s *set) awaitHealthOf(b *build, cluster string) {
	GinkgoHelper()
	Eventually(s.try).WithArguments(b, "--context", cluster, "status").WithPolling(time.Second).ShouldNot(BeEmpty())
}
