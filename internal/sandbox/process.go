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
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/kube"
)

const (
	// restartDelay is the pause before a process that failed runs again.
	restartDelay = 300 * time.Millisecond
	// gracePeriod is how long a process is given to end by itself.
	gracePeriod = 3 * time.Second
	// startTimeout is generous: several API servers may be starting on few cores.
	startTimeout = 3 * time.Minute
	// probeTimeout bounds one request to a process's readyURL.
	probeTimeout = 5 * time.Second
)

var plainClient = &http.Client{Timeout: probeTimeout}

// Process is a child that is restarted when it fails, and stays down when it is
// stopped or killed.
type Process struct {
	// MetricsURL is set for Atoll's own processes.
	MetricsURL string
	// ProfileURL is set for them too, with Options.Profiles.
	ProfileURL string

	name, dir    string
	command, env []string
	// readyURL answers 200 to client once the process serves.
	readyURL string
	client   *http.Client

	running atomic.Pointer[os.Process]

	// mu guards stop and done, which belong to the goroutine that restarts the process.
	mu sync.Mutex
	// stop is nil before the first start.
	stop context.CancelFunc
	done chan struct{}
}

// Name returns the name under which the sandbox knows the process.
func (p *Process) Name() string { return p.name }

// Log returns the path of the process's output.
func (p *Process) Log() string { return filepath.Join(p.dir, p.name+".log") }

// Pid returns the process's ID, or 0 while it does not run.
func (p *Process) Pid() int { return kube.OrNew(p.running.Load()).Pid }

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
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if !p.run(ctx) {
				stop()
			}
		}, restartDelay)
	}()
}

// Start runs the process and waits until it serves.
func (p *Process) Start(ctx context.Context) error {
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, p.launchAndProbe); err != nil {
		return fmt.Errorf("%s did not become ready (%w): see %s", p.name, err, p.Log())
	}
	return nil
}

func (p *Process) launchAndProbe(ctx context.Context) (ready bool, err error) {
	p.Launch() // Again each time: one that was killed a moment ago may not have been reaped yet.
	if p.status(ctx, p.readyURL) != http.StatusOK {
		return false, nil
	}
	// The metrics have a server of their own, which may start later.
	return p.MetricsURL == "" || p.status(ctx, p.MetricsURL) != noAnswer, nil
}

const noAnswer = 0

// status returns the HTTP status with which the process answers at a URL, or noAnswer.
func (p *Process) status(ctx context.Context, url string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return noAnswer
	}
	response, err := p.client.Do(request)
	if err != nil {
		return noAnswer
	}
	defer response.Body.Close()
	return response.StatusCode
}

// Stop ends the process with SIGTERM, or with SIGKILL if that takes too long.
func (p *Process) Stop() {
	p.mu.Lock()
	stop, done := p.stop, p.done
	p.mu.Unlock()
	if stop != nil {
		stop()
		<-done
	}
}

// Kill ends the process with SIGKILL.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	p.Stop()
}

// Signal sends a signal to the process, if it runs.
func (p *Process) Signal(signal os.Signal) {
	if running := p.running.Load(); running != nil {
		_ = running.Signal(signal) // It may have just ended.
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
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = childAttributes()
	// Nothing here leaves loopback, or uses the settings for a Consul of the user's own.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CONSUL_") })
	cmd.Env = slices.Concat(inherited, p.env, []string{"NO_PROXY=*", "no_proxy=*"})
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = gracePeriod
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(output, err)
		return false
	}

	p.running.Store(cmd.Process)
	if err := writeLine(p.dir, p.name+".pid", strconv.Itoa(cmd.Process.Pid)); err != nil {
		fmt.Fprintln(output, err)
	}
	if p.MetricsURL != "" {
		_ = writeLine(p.dir, p.name+".metrics", p.MetricsURL) // It would fail as the other did.
	}
	_ = cmd.Wait() // The exit code below tells all that matters.
	p.running.Store(nil)
	_ = os.Remove(filepath.Join(p.dir, p.name+".pid"))
	return cmd.ProcessState.ExitCode() > 0
}

// writeLine writes a file of one line, such as a process ID or an address, for the user's scripts to read.
func writeLine(dir, name, line string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(line+"\n"), 0o600)
}
