package docs

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var _ = Describe("A reader can type the commands of", Label("slow"), func() {
	for _, page := range slices.Sorted(maps.Keys(walks)) {
		It(page, func(ctx SpecContext) {
			w := walks[page]
			r := newReader(ctx, w.sandbox)
			for _, block := range blocks(page) {
				if listed(page, block) {
					continue
				}
				if prepare, found := w.before.of(block); found {
					prepare(r)
				}
				if complaint, found := w.fails.of(block); found {
					output, err := r.try(block)
					Expect(err).To(MatchError("exit status 1"), block)
					Expect(output).To(ContainSubstring(complaint))
				} else {
					r.run(block)
				}
			}
		})
	}
})

// reader has a shell, in a directory where `make sandbox` has run.
type reader struct {
	ctx context.Context
	set *harness.Set
	dir string
	env []string
	// kubelets act while a command waits for a rollout.
	kubelets []kubelet
}

func newReader(ctx context.Context, o sandbox.Options) *reader {
	GinkgoHelper()
	// An API server then looks for a webhook's endpoints, and does not dial a ClusterIP that means nothing here.
	o.APIServerFlags = func(string) map[string]string { return map[string]string{"enable-aggregator-routing": "true"} }
	set, err := harness.Start(ctx, harness.Observed, o)
	if set != nil {
		DeferCleanup(func() error { return set.Close(CurrentSpecReport().Failed()) })
	}
	Expect(err).NotTo(HaveOccurred())

	r := &reader{ctx: ctx, set: set, dir: GinkgoT().TempDir()}
	Expect(os.Symlink(set.Dir, filepath.Join(r.dir, ".sandbox"))).To(Succeed())
	Expect(os.WriteFile(filepath.Join(r.dir, ".state"), nil, 0o600)).To(Succeed())
	var kubeconfigs []string
	for _, c := range set.Clusters {
		kubeconfigs = append(kubeconfigs, c.Kubeconfig)
		r.kubelets = append(r.kubelets, newKubelet(ctx, c))
	}
	// Nothing else is inherited, so no command goes through an HTTP proxy, or to a cluster of the developer's.
	r.env = []string{
		"PATH=" + strings.Join([]string{filepath.Dir(set.Atollctl()), set.Assets, os.Getenv("PATH")}, ":"),
		"KUBECONFIG=" + strings.Join(kubeconfigs, ":"),
		"HOME=" + r.dir,
		"IMAGE=registry.example.com/atoll:1.0",
		"GORACE=atexit_sleep_ms=0",
	}
	return r
}

// preamble stops a block at its first failure, and hands its exported variables and its functions to the next.
const preamble = `set -euo pipefail
source .state
trap '{ export -p; declare -f; } >.state' EXIT
`

// try types a script, and returns all that it printed.
func (r *reader) try(script string) (string, error) {
	By(script)
	ctx, cancel := context.WithTimeout(r.ctx, 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", preamble+script)
	shell.Dir, shell.Env = r.dir, r.env
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }

	var output []byte
	ended := make(chan error)
	go func() {
		var err error
		output, err = shell.CombinedOutput()
		ended <- err
	}()
	var rollouts <-chan time.Time
	if strings.Contains(script, "$IMAGE") {
		rollouts = time.Tick(200 * time.Millisecond)
	}
	for {
		select {
		case err := <-ended:
			GinkgoWriter.Printf("%s", output)
			return string(output), err
		case <-rollouts:
			for _, k := range r.kubelets {
				if err := k.rollOut(ctx); err != nil {
					GinkgoWriter.Println("A rollout will be tried again:", err)
				}
			}
		}
	}
}

func (r *reader) run(script string) {
	GinkgoHelper()
	if output, err := r.try(script); err != nil {
		Fail(fmt.Sprintf("%s\nended with %v:\n%s", script, err, output))
	}
}

func typing(script string) func(*reader) { return func(r *reader) { r.run(script) } }

func (r *reader) join(member string) {
	GinkgoHelper()
	Expect(r.set.Join(r.ctx, r.set.Cluster(member))).To(Succeed())
}

// makeProd replaces a set that has no members by the one that docs/install.md makes.
func (r *reader) makeProd() {
	r.run("atollctl --context leader destroy\natollctl --context leader init --clusterset prod --cluster-id leader")
	for _, member := range members {
		r.join(member)
	}
}

// offerOnlyTunnels has east stop offering the Proxy path. Its proxies stay, for when it offers that again.
func (r *reader) offerOnlyTunnels() {
	const east = "kubectl --context east -n atoll-system "
	r.run(east + `patch clusterset sandbox --type merge -p '{"spec": {"paths": ["Tunnel"]}}'`)
	Eventually(r.try).WithArguments(east + "get clusterset sandbox -o jsonpath={.status.paths}").
		Within(time.Minute).ProbeEvery(time.Second).ShouldNot(ContainSubstring("Proxy"))
}

func (r *reader) loseLeader() { Expect(r.set.WipeLeader(r.ctx)).To(Succeed()) }
