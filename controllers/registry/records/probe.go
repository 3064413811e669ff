package records

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/apis/v1alpha1"
)

const (
	probeInterval = 400 * time.Millisecond
	// probeTimeout is less than the shortest TTL, so no outage that a record could expire in goes unseen.
	probeTimeout = time.Second
)

// apiServerProbe tells outages whether the API server answers. A quiet watch does not show that, so it polls.
type apiServerProbe struct {
	live    client.Reader
	outages *outages
	// needed reports whether the answer matters. Otherwise no request is made.
	needed func() bool
	// downAt is when the API server last failed by more than being slow.
	downAt atomic.Pointer[time.Time]
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*apiServerProbe) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (p *apiServerProbe) Start(ctx context.Context) error {
	answered := true
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		asked := time.Now()
		err := p.poll(ctx)
		if err != nil && answered {
			log.Log.Info("Lost touch with the API server; no record is reaped until its owner has had time to renew")
		}
		answered = err == nil
		p.outages.probed(asked, time.Now(), answered)
	}, probeInterval)
	return nil
}

// poll lists, since an API server that is starting answers NotFound for the whole kind.
func (p *apiServerProbe) poll(ctx context.Context) error {
	if !p.needed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := p.live.List(ctx, &v1alpha1.LeasedEndpointList{},
		client.InNamespace(metav1.NamespacePublic), client.Limit(1))
	if err != nil && ctx.Err() == nil {
		p.downAt.Store(new(time.Now()))
	}
	return err
}

func (p *apiServerProbe) starting() bool {
	downAt := p.downAt.Load()
	return downAt != nil && time.Since(*downAt) < Grace
}
