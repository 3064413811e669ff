package link

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/problem"
)

const (
	// firstRedial and longestRedial bound the wait between two attempts to connect, before its jitter.
	firstRedial   = 500 * time.Millisecond
	longestRedial = 5 * time.Second
	// minTimeout is the least time that a heartbeat is given, however short the lease.
	minTimeout = 2 * time.Second
	// denialsToReport is how often in a row the leader must deny access before we
	// say so. An API server that is starting denies everyone for a moment.
	denialsToReport = 5
)

// errLocal marks a heartbeat that was skipped because of this cluster, not the leader.
var errLocal = errors.New("the member's own API server does not confirm its membership")

// heartbeat keeps one connection alive. It runs on every replica, with one worker.
//
//	disconnected ─► dialed ─► listing ─► synced
//	      ▲───────────┴──────────┴─────────┘  a failure, or new credentials
type heartbeat struct {
	*Link
	clusterUID string
	elected    <-chan struct{}

	conn    *connection
	denials int
	// attempts counts the failures and the lists since the last heartbeat of a synced connection.
	attempts int
}

func setupHeartbeat(mgr manager.Manager, l *Link) error {
	h := &heartbeat{Link: l, elected: mgr.Elected()}
	specChanged := predicate.GenerationChangedPredicate{}
	return builder.ControllerManagedBy(mgr).Named("heartbeat").WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton, builder.WithPredicates(specChanged)).
		Watches(&corev1.Secret{}, enqueue.Singleton).
		WatchesRawSource(l.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton, specChanged)).
		WatchesRawSource(source.Channel(h.changes, enqueue.SingletonOnMessage)).
		Complete(h)
}

func (h *heartbeat) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	set, err := clusterset.Member(ctx, h.Local, h.Namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	if set == nil {
		h.disconnect(outcome{})
		return reconcile.Result{}, nil
	}

	started := time.Now()
	interval, err := h.send(ctx, set)
	if err != nil {
		h.failed(ctx, set, err)
		return reconcile.Result{RequeueAfter: h.nextPause(set)}, nil
	}
	h.succeeded(ctx, set)
	return reconcile.Result{RequeueAfter: max(interval-time.Since(started), time.Millisecond)}, nil
}

// send connects if need be, and renews the Lease. It returns the time between two heartbeats.
func (h *heartbeat) send(ctx context.Context, set *v1alpha1.ClusterSet) (_ time.Duration, err error) {
	if err := h.connect(ctx, set); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, max(set.Status.Heartbeat()/2, minTimeout))
	defer cancel()
	if h.clusterUID == "" {
		h.clusterUID, err = join.ClusterUID(ctx, h.Local.Live)
		if err != nil {
			return 0, errors.Join(errLocal, err)
		}
	}
	leader, err := h.conn.credentials.CheckSet(ctx, h.conn.Cache)
	if err != nil {
		return 0, err
	}
	return leader.Spec.Heartbeat(), h.renewLease(ctx, set, leader.Spec.Settings)
}

// connect makes sure that h.conn is open, and made from the current credentials.
func (h *heartbeat) connect(ctx context.Context, set *v1alpha1.ClusterSet) error {
	credentials, err := h.loadCredentials(ctx, set)
	if h.conn.established() && !h.conn.serves(set.UID, credentials) {
		if h.conn.phase.Load() == synced { // A list that fails has a line of its own.
			log.FromContext(ctx).Info("Reconnecting to the leader", "cause", h.conn.Err())
		}
		h.disconnect(outcome{set: set.UID})
	}
	if err != nil || h.conn.established() {
		return err
	}

	h.conn.close()
	h.conn = nil
	leader, err := credentials.Dial(ctx)
	if err == nil {
		h.conn = &connection{Cache: leader, set: set.UID, credentials: credentials}
	}
	return err
}

// succeeded moves the connection on after a heartbeat. Heartbeats go on while it lists the leader.
func (h *heartbeat) succeeded(ctx context.Context, set *v1alpha1.ClusterSet) {
	h.denials, h.conn.missed = 0, false
	switch h.conn.phase.Load() {
	case dialed:
		h.conn.phase.Store(listing)
		go h.conn.run(ctx, &h.Sources, h.nextPause(set), h.enqueue)
	case synced:
		h.attempts = 0
		h.announce(outcome{set: h.conn.set, leader: h.conn.Cache, credentials: h.conn.credentials})
	}
}

// failed disconnects after a heartbeat, unless the leader is not to blame or was only slow once.
func (h *heartbeat) failed(ctx context.Context, set *v1alpha1.ClusterSet, err error) {
	if errors.Is(err, errLocal) || errors.Is(err, kube.ErrLeaderLockLost) || ctx.Err() != nil {
		log.FromContext(ctx).V(1).Info("Skipped a heartbeat", "cause", err.Error())
		return
	}
	if h.conn.established() && h.conn.Err() != nil {
		return // The cache could not resume. Whether the leader is out of reach, the next dial will tell.
	}
	server := set.Spec.Leader.Server
	down, _ := problem.Split(err)
	if h.conn != nil {
		down = h.conn.credentials.Explain(err)
	} else if down == nil {
		down = problem.New(v1alpha1.ReasonInvalidSecret, "cannot prepare a connection to %s: %v", server, err)
	}

	if down.Reason == v1alpha1.ReasonLeaderUnreachable && h.conn.established() && !h.conn.missed {
		h.conn.missed = true // One slow answer is no reason to list everything again.
		return
	}
	h.disconnect(outcome{set: set.UID, server: server, down: h.toReport(down, server)})
}

// nextPause counts an attempt, and returns how long to wait if it has failed.
func (h *heartbeat) nextPause(set *v1alpha1.ClusterSet) time.Duration {
	pause := redialBackoff(set.Status.Heartbeat()).Pause(h.attempts)
	h.attempts++
	return pause
}

// redialBackoff stops well short of a heartbeat, so that waiting costs a member little of its lease.
func redialBackoff(heartbeat time.Duration) leadercache.Backoff {
	return leadercache.Backoff{First: firstRedial, Longest: min(max(heartbeat/4, firstRedial), longestRedial)}
}

// toReport returns why the member is disconnected: down, or what was last reported if down is no news.
func (h *heartbeat) toReport(down *problem.Problem, server string) *problem.Problem {
	last := h.outcome.Load()
	if down.Reason == v1alpha1.ReasonAccessDenied {
		h.denials++
	} else {
		h.denials = 0
	}
	mayBeStarting := h.denials > 0 && h.denials < denialsToReport
	// One outage is one piece of news, however its errors vary.
	sameOutage := down.Reason == v1alpha1.ReasonLeaderUnreachable &&
		last.down != nil && last.down.Reason == down.Reason && last.server == server
	if mayBeStarting || sameOutage {
		return last.down
	}
	return down
}

func (h *heartbeat) disconnect(o outcome) {
	h.conn.close()
	h.conn = nil
	h.announce(o)
}
