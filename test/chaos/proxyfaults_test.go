//go:build slow

package chaos

import (
	"context"
	"net/http"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/sandbox"
)

// proxyFaults join the others on the Proxy path. None of them excuses the loss of an endpoint.
var proxyFaults = []step{
	{14, (*run).stopProxy},
	{8, (*run).rotateKey},
}

// chooseProxies picks the replica of each member that may fail in this round. The other runs throughout.
func (r *run) chooseProxies() {
	r.frail = map[string]sandbox.Proxy{}
	for _, id := range memberIDs {
		r.frail[id] = pick(r, r.Cluster(id).Proxies)
	}
}

// stopProxy kills, freezes or gracefully stops one replica.
func (r *run) stopProxy(context.Context) error {
	id := pick(r, memberIDs)
	name := pick(r, []string{"SIGKILL", "SIGSTOP", "SIGTERM"})
	p := r.frail[id]
	if !r.admit(fault{r.Cluster(id), p.Process, name == "SIGSTOP"}) {
		return errImpossible
	}
	r.intend(func() { r.window.stoppedProxies[p.PodIP], r.window.thawedProxies[p.PodIP] = true, false },
		"%s %s", name, p.Name())
	switch name {
	case "SIGKILL":
		p.Kill()
	case "SIGSTOP":
		p.Signal(syscall.SIGSTOP)
	default:
		p.Signal(syscall.SIGTERM)
	}
	return nil
}

// noteThaw tells the oracles that a process runs again, if it is a frozen replica of a proxy.
func (r *run) noteThaw(f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.frail[f.cluster.Name]; p.Process == f.process {
		r.window.thawedProxies[p.PodIP] = true
	}
}

// rotateKey begins a rotation, or ends one if the peers have accepted the new key. It waits for nothing.
func (r *run) rotateKey(ctx context.Context) error {
	_, c, ok := r.somewhere()
	if !ok || r.window.outside[c.Name] { // One that has only just joined may have no key yet.
		return errImpossible
	}
	r.notef("rotate the key of %s", c.Name)
	r.rotating[c.Name] = true
	administrator := c.Admin()
	administrator.Wait = 0
	return administrator.RotateProxyKey(ctx)
}

// finishRotations runs the command once more, as it tells the operator to.
func (r *run) finishRotations(ctx context.Context) error {
	defer clear(r.rotating)
	for _, id := range memberIDs {
		if !r.rotating[id] || !r.model.joined[id] {
			continue
		}
		r.notef("finish the rotation in %s", id)
		if err := within(ctx, r.Cluster(id).Admin().RotateProxyKey); err != nil {
			return err
		}
	}
	return nil
}

// starvedAfter is how long a replica may take over a trivial request. One that takes longer may miss its pings too.
const starvedAfter = 500 * time.Millisecond

// watchStarvation finds out when the machine has kept a replica from running. Its links then rightly count as down.
func (r *run) watchStarvation(ctx context.Context, id string, p sandbox.Proxy) {
	probes := &http.Client{Transport: &http.Transport{}, Timeout: starvedAfter}
	defer probes.CloseIdleConnections()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, p.MetricsURL+"/none", http.NoBody) // It is valid.
		began := time.Now()
		if response, err := probes.Do(request); err == nil {
			response.Body.Close()
		}
		if time.Since(began) < starvedAfter {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if w := r.window; w != nil && !w.stoppedProxies[p.PodIP] {
			w.starved[id] = true
		}
	}, starvedAfter/5)
}
