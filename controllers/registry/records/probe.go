package records

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

const (
	// Grace is how long owners have to renew, after a reaper's start or an outage of the API server.
	Grace         = 5 * time.Second
	probeInterval = 400 * time.Millisecond
	// probeTimeout is less than the shortest TTL, so no outage that a record could expire in goes unseen.
	probeTimeout = time.Second
)

// probeKey need not exist: NotFound is an answer too.
var probeKey = client.ObjectKey{Namespace: "default", Name: "probe.atoll.dev"}

// apiServerProbe knows for how long owners have been able to renew. A quiet watch does not tell that, so it polls.
type apiServerProbe struct {
	live client.Reader
	// needed reports whether there is any record. Without one, no request is made.
	needed func() bool

	mu sync.Mutex
	// The API server has answered at all times from upSince to upUntil.
	upSince, upUntil time.Time
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*apiServerProbe) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (p *apiServerProbe) Start(ctx context.Context) error {
	wait.NonSlidingUntilWithContext(ctx, p.poll, probeInterval)
	return nil
}

func (p *apiServerProbe) poll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	asked := time.Now()
	var err error
	if p.needed() {
		_, err = kube.Get[v1alpha1.LeasedEndpoint](ctx, p.live, probeKey)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	// A gap between two polls counts as an outage too: this process may have been frozen through one.
	if err != nil || asked.Sub(p.upUntil) > probeTimeout+probeInterval {
		if p.upUntil.Sub(p.upSince) >= Grace {
			log.Log.Info("Lost touch with the API server; no record is reaped until it has answered for a while",
				"grace", Grace.String())
		}
		p.upSince = time.Now()
	}
	p.upUntil = asked
}

// mayReap reports whether an expiry has passed, and the API server has been up for the whole of the last Grace.
func (p *apiServerProbe) mayReap(expiry time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.upUntil.After(expiry) && p.upUntil.Sub(p.upSince) >= Grace
}
