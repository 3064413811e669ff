// Package harness is what the tests, the demo and the benchmark add to the
// sandbox: fresh binaries, links that can fail, and a count of writes. It
// returns errors, and leaves asserting to its callers.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/sandbox"
)

// Set is a sandbox in a temporary directory.
type Set struct {
	*sandbox.Sandbox
	// Links has each member's way to the leader, if the Set is Observed.
	Links map[string]*Link

	// temp is removed with the Set. binaries has atoll and atollctl.
	temp, binaries string
}

// Mode says what a Set is for.
type Mode bool

// The values of Mode.
const (
	// Plain is the sandbox as users have it, for measuring.
	Plain Mode = false
	// Observed has a Link for each member, audits writes, and spares the CPU.
	Observed Mode = true
)

// binariesVariable names a directory that has atoll and atollctl already, so that suites need not each link them.
const binariesVariable = "ATOLL_TEST_BINARIES"

// Start builds Atoll from this checkout, with the race detector if the caller has it, and runs a sandbox.
func Start(ctx context.Context, mode Mode, o sandbox.Options) (*Set, error) {
	log.SetLogger(logr.Discard())
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, err
	}
	root := filepath.Dir(string(module))
	temp, err := os.MkdirTemp("", "atoll-set-")
	if err != nil {
		return nil, err
	}
	s := &Set{Links: map[string]*Link{}, temp: temp, binaries: os.Getenv(binariesVariable)}
	if s.binaries == "" {
		s.binaries = s.ownBinaries()
		if err := build(ctx, root, s.binaries); err != nil {
			return nil, errors.Join(err, os.RemoveAll(temp))
		}
	}

	o.Dir = filepath.Join(temp, "sandbox")
	o.Atoll = filepath.Join(s.binaries, "atoll")
	o.Assets = filepath.Join(root, "bin")
	if mode == Observed {
		if err := s.observe(&o); err != nil {
			return nil, err
		}
	}
	s.Sandbox, err = sandbox.Up(ctx, o)
	return s, err
}

func (s *Set) ownBinaries() string { return filepath.Join(s.temp, "bin") }

func build(ctx context.Context, root, dir string) error {
	flags := []string{"build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", dir + "/", "./cmd/..."}
	cmd := exec.CommandContext(ctx, "go", flags...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build Atoll (%w): %s", err, output)
	}
	return nil
}

func (s *Set) observe(o *sandbox.Options) error {
	for _, name := range slices.Concat(o.Members, o.Outsiders) {
		link, err := newLink()
		if err != nil {
			return err
		}
		s.Links[name] = link
	}
	o.Route = func(member, leader string) string { return s.Links[member].to(leader) }
	o.ServerEnv = leanServerEnv
	others := o.APIServerFlags
	o.APIServerFlags = func(cluster string) map[string]string {
		flags := leanServerFlags()
		maps.Copy(flags, s.auditFlags(cluster))
		if others != nil {
			maps.Copy(flags, others(cluster))
		}
		return flags
	}
	return os.WriteFile(s.auditPolicy(), []byte(auditPolicy), 0o600)
}

// Close stops everything, and fails if a controller met a data race or panicked.
// The logs are removed, unless it fails or keepLogs is set.
func (s *Set) Close(keepLogs bool) (err error) {
	for _, link := range s.Links {
		link.close()
	}
	if s.Sandbox == nil {
		return nil // It did not start, and that error names the logs.
	}
	s.Down()
	for _, c := range s.Clusters {
		for _, p := range c.Own() {
			if racedOrPanicked(p) {
				err = errors.Join(err, fmt.Errorf("%s met a data race or panicked: see %s", p.Name(), p.Log()))
			}
		}
	}
	if err != nil || keepLogs {
		fmt.Fprintln(os.Stderr, "The logs are in", s.Dir)
		return errors.Join(err, os.RemoveAll(s.ownBinaries()))
	}
	return os.RemoveAll(s.temp)
}

func racedOrPanicked(p *sandbox.Process) bool {
	output, _ := os.ReadFile(p.Log()) // It may never have run.
	return bytes.Contains(output, []byte("DATA RACE")) || bytes.Contains(output, []byte("panic"))
}

// Atollctl returns the path of the CLI.
func (s *Set) Atollctl() string { return filepath.Join(s.binaries, "atollctl") }

// Command returns atollctl with every cluster's context, and that of c as the current one.
func (s *Set) Command(ctx context.Context, c *sandbox.Cluster, args ...string) *exec.Cmd {
	kubeconfigs := []string{c.Kubeconfig}
	for _, other := range s.Clusters {
		kubeconfigs = append(kubeconfigs, other.Kubeconfig)
	}
	cmd := exec.CommandContext(ctx, s.Atollctl(), args...)
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+strings.Join(kubeconfigs, string(os.PathListSeparator)),
		"GORACE=atexit_sleep_ms=0",
	)
	return cmd
}

// Ctl runs atollctl against a cluster, and returns all that it printed. An error has that too.
func (s *Set) Ctl(ctx context.Context, c *sandbox.Cluster, args ...string) (string, error) {
	output, err := s.Command(ctx, c, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("atollctl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}
