package docs

import (
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
)

// walk is how a page is followed: all of its blocks, in order, but for those in runElsewhere and notRun.
type walk struct {
	sandbox sandbox.Options
	// before does what the page assumes that the reader has done by then.
	before byBlock[func(*reader)]
	// fails has what a block prints, if the page shows it failing.
	fails byBlock[string]
}

const exportCart = "atollctl --context east -n shop export service cart"

var (
	members   = []string{"east", "west"}
	bothPaths = []v1alpha1.Path{v1alpha1.PathTunnel, v1alpha1.PathProxy}
	plain     = sandbox.Options{Members: members}
	proxied   = sandbox.Options{Members: members, Paths: bothPaths}
)

var walks = map[string]walk{
	"docs/access.md": {sandbox: plain},
	"docs/consul.md": {
		sandbox: sandbox.Options{Members: members, Consul: true},
		before: byBlock[func(*reader)]{
			"create secret": typing("echo secret >token; echo certificate >ca.crt\n" +
				"export KUBECONFIG=$KUBECONFIG:.sandbox/leader.kubeconfig"),
		},
	},
	"docs/failure.md": {sandbox: plain, before: byBlock[func(*reader)]{
		"exclude east":       func(r *reader) { r.join("east") },
		"create membertoken": typing("kubectl --context leader -n atoll-leader delete membercluster east"),
	}},
	"docs/gateways.md": {sandbox: plain},
	"docs/install.md":  {sandbox: proxied},
	"docs/lab.md":      {sandbox: proxied},
	"docs/membership.md": {sandbox: proxied, before: byBlock[func(*reader)]{
		"--paths tunnel,proxy": (*reader).offerOnlyTunnels,
	}},
	"docs/monitoring.md": {sandbox: plain},
	"docs/move.md":       {sandbox: plain},
	"docs/network.md": {
		sandbox: sandbox.Options{Outsiders: members, Paths: bothPaths},
		before:  byBlock[func(*reader)]{"get clusterinfoimports": (*reader).makeProd},
	},
	"docs/port-readiness.md": {sandbox: plain},
	"docs/proxy.md": {sandbox: proxied, before: byBlock[func(*reader)]{
		"set env": typing(`atollctl --context west deploy member --paths tunnel,proxy --image "$IMAGE"`),
		"get serviceimport": typing(exportCart + "\n" +
			"kubectl --context west -n shop wait serviceimport cart --for create"),
	}},
	"docs/registry.md": {sandbox: sandbox.Options{Members: members, Registry: true}},
	"docs/routing.md":  {sandbox: plain},
	"docs/sandbox.md":  {sandbox: plain},
	"docs/services.md": {sandbox: plain},
	"docs/troubleshooting.md": {
		sandbox: plain,
		fails:   byBlock[string]{"trace service": "The first broken hop is routing in west"},
		before:  byBlock[func(*reader)]{"atollctl check --contexts": typing("atollctl --context west include east")},
	},
	"docs/upgrade.md": {sandbox: plain, before: byBlock[func(*reader)]{"restore -f": (*reader).loseLeader}},
}

// test is a test in another suite: its file, and the text by which that file runs the block.
type test struct{ file, text string }

func inTheLab(heading string) test {
	return test{"test/e2e/manual_test.go", `follow("` + heading + `")`}
}

var runElsewhere = map[string]byBlock[test]{
	"docs/install.md": {
		"init --clusterset":        inTheLab("Install"),
		"deploy dns":               inTheLab("Install"),
		"create deployment":        inTheLab("A first request"),
		"run client":               inTheLab("A first request"),
		"atollctl verify":          inTheLab("A first request"),
		"undeploy leader":          inTheLab("Uninstall"),
		"upgrade --install":        inTheLab("Helm"),
		"-k config/overlays":       inTheLab("Kustomize"),
		"create token member-east": inTheLab("The join Secret"),
	},
	"docs/gitops.md": {
		"issuer-discovery": {"test/e2e/git_test.go", `commandsOf("gitops.md", "With a projected token")`},
	},
	// The tests below have their own copy of the commands. They do not read the page.
	"docs/move.md":    {"atollctl move": {"test/e2e/move_test.go", "move service cart"}},
	"docs/network.md": {"atollctl verify": {"test/e2e/tunnel_test.go", "atollctl verify --contexts east,west"}},
	"docs/upgrade.md": {"$OLD_ATOLLCTL": {"test/compat/set_test.go", "func (s *set) goBack("}},
}

const (
	startsTests = "it starts tests itself"
	measures    = "it is a benchmark, which wants an idle machine"
	needsALab   = "it needs the lab that `make lab` leaves running, as root"
)

// notRun has the blocks that no test runs, and why.
var notRun = map[string]byBlock[string]{
	"README.md":             {"make demo": "`make sandbox` runs until Ctrl-C, and `make test` would start itself"},
	"docs/compatibility.md": {"make compat": startsTests},
	"docs/lab.md": {
		"apt-get install": "it installs packages on the machine",
		"get pods -A":     needsALab,
		"power off":       needsALab,
	},
	"docs/performance.md": {
		"make bench":           measures,
		"TestACrowd":           measures,
		"label-filter=tunnels": startsTests,
		"-bench OneChange":     measures,
		"label-filter=proxy":   startsTests,
	},
	"docs/sandbox.md":    {"go test": startsTests},
	"docs/withdrawal.md": {"make explore": startsTests},
}

// listed reports whether a block is left out of its page's walk.
func listed(page, block string) bool {
	_, elsewhere := runElsewhere[page].of(block)
	_, excused := notRun[page].of(block)
	return elsewhere || excused
}
