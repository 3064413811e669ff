package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// restartDelay is the pause before a process that failed runs again.
	restartDelay = 300 * time.Millisecond
	// grace is how long a process is given to end by itself.
	grace = 3 * time.Second
	// startTimeout is generous: several API servers may be starting on few cores.
	startTimeout = 3 * time.Minute
)

// Process is a child that is restarted when it fails, and stays down when it is
// stopped or killed.
type Process struct {
	// MetricsURL is set for Atoll's own.
	MetricsURL string

	name, dir    string
	command, env []string
	// readyURL answers 200 to client once the process serves.
	readyURL string
	client   *http.Client

	mu      sync.Mutex
	running *os.Process
	// stop and done belong to the goroutine that supervises. Both are nil before the first start.
	stop context.CancelFunc
	done chan struct{}
}

// Name returns the name under which the sandbox knows the process.
func (p *Process) Name() string { return p.name }

// Log returns the path of the process's output.
func (p *Process) Log() string { return filepath.Join(p.dir, p.name+".log") }

// Pid returns the process's ID, or 0 while it does not run.
func (p *Process) Pid() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		return 0
	}
	return p.running.Pid
}

// Launch runs the process, unless it runs already.
func (p *Process) Launch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done != nil {
		select {
		case <-p.done:
		default:
			return
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	p.stop, p.done = stop, done
	go func() {
		defer close(done)
		defer stop()
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if !p.run(ctx) {
				stop()
			}
		}, restartDelay)
	}()
}

// Start runs the process and waits until it serves.
func (p *Process) Start(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		p.Launch() // Again each time: one that was killed a moment ago may not have been reaped yet.
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.readyURL, http.NoBody)
		if err != nil {
			return false, err
		}
		response, err := p.client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK, nil
	})
	if err != nil {
		return fmt.Errorf("%s did not become ready (%w): see %s", p.name, err, p.Log())
	}
	return nil
}

// Stop ends the process with SIGTERM, or with SIGKILL if that takes too long.
func (p *Process) Stop() { p.end(nil) }

// Kill ends the process with SIGKILL.
func (p *Process) Kill() { p.end(os.Kill) }

// Signal sends a signal to the process, if it runs.
func (p *Process) Signal(signal os.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running != nil {
		_ = p.running.Signal(signal) // It may have just ended.
	}
}

func (p *Process) end(first os.Signal) {
	if first != nil {
		p.Signal(first)
	}
	p.mu.Lock()
	stop, done := p.stop, p.done
	p.mu.Unlock()
	if stop != nil {
		stop()
		<-done
	}
}

// run runs the process once, and reports whether it failed by itself.
func (p *Process) run(ctx context.Context) (failed bool) {
	output, err := os.OpenFile(p.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return false
	}
	defer output.Close()
	cmd := exec.CommandContext(ctx, p.command[0], p.command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, childAttributes()
	// Nothing here leaves loopback, or uses the settings for a Consul of the user's own.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "CONSUL_") })
	cmd.Env = slices.Concat(inherited, p.env, []string{"NO_PROXY=*", "no_proxy=*"})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, grace
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(output, err)
		return false
	}

	pidFile := filepath.Join(p.dir, p.name+".pid")
	p.setRunning(cmd.Process)
	if err := os.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)+"\n"), 0o600); err != nil {
		fmt.Fprintln(output, err)
	}
	if p.MetricsURL != "" {
		_ = os.WriteFile(filepath.Join(p.dir, p.name+".metrics"), []byte(p.MetricsURL+"\n"), 0o600) // It would fail as the other did.
	}
	_ = cmd.Wait() // The exit code below tells all that matters.
	p.setRunning(nil)
	_ = os.Remove(pidFile)
	return cmd.ProcessState.ExitCode() > 0
}

func (p *Process) setRunning(running *os.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = running
}
