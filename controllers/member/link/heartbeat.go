package link

import (
	"context"
	"errors"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/problem"
)

const (
	// redial is the wait between two attempts to connect.
	redial = 500 * time.Millisecond
	// patience is the least time that a heartbeat is given, however short the lease.
	patience = 2 * time.Second
	// denialsToBelieve is how often in a row the leader must deny access before we
	// say so. An API server that is starting denies everyone for a moment.
	denialsToBelieve = 5
)

// errLocal marks a heartbeat that was skipped because of this cluster, not the leader.
var errLocal = errors.New("the member's own API server does not confirm its membership")

// heartbeat keeps one connection alive. It runs on every replica, with one worker.
type heartbeat struct {
	*Link
	clusterUID string
	elected    <-chan struct{}
	// nudge asks for a reconcile when a View has synced or ended.
	nudge chan event.TypedGenericEvent[struct{}]

	conn    *connection
	denials int
}

// connection is a View, and what it was made for.
type connection struct {
	*leadercache.Cache
	set         types.UID
	credentials join.Credentials
	// synced is nil until the first heartbeat, and closed once the View is complete.
	synced chan struct{}
	// missed is set while the last heartbeat has failed.
	missed bool
}

func setupHeartbeat(mgr manager.Manager, l *Link) error {
	h := &heartbeat{Link: l, elected: mgr.Elected(), nudge: make(chan event.TypedGenericEvent[struct{}], 1)}
	return builder.ControllerManagedBy(mgr).Named("heartbeat").WithOptions(enqueue.EveryReplicaOptions()).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Secret{}, enqueue.Singleton).
		WatchesRawSource(l.Watch(&v1alpha1.ClusterSet{}, enqueue.Singleton, predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Channel(h.nudge, enqueue.SingletonOnMessage)).
		Complete(h)
}

func (h *heartbeat) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	set, err := clusterset.Member(ctx, h.Local, h.Namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	if set == nil {
		h.hangUp(outcome{})
		return reconcile.Result{}, nil
	}

	started := time.Now()
	settings, err := h.beat(ctx, set)
	if err == nil {
		h.succeeded(ctx)
		return reconcile.Result{RequeueAfter: max(settings.Heartbeat()-time.Since(started), time.Millisecond)}, nil
	}
	h.failed(ctx, set, err)
	return reconcile.Result{RequeueAfter: wait.Jitter(redial, 0.5)}, nil
}

// beat connects if need be, and renews the Lease. It returns the set's settings.
func (h *heartbeat) beat(ctx context.Context, set *v1alpha1.ClusterSet) (settings v1alpha1.Settings, err error) {
	if err := h.connect(ctx, set); err != nil {
		return settings, err
	}
	ctx, cancel := context.WithTimeout(ctx, max(set.Status.Heartbeat()/2, patience))
	defer cancel()
	if h.clusterUID == "" {
		if h.clusterUID, err = join.ClusterUID(ctx, h.Local.Live); err != nil {
			return settings, errors.Join(errLocal, err)
		}
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		leader, lease, err := h.conn.credentials.Check(ctx, h.conn.Cache, h.clusterUID)
		if err != nil {
			return err
		}
		settings = leader.Spec.Settings
		// Read live, and after the Lease: a member whose API server is down is not
		// alive, and one that has just left must not take its Lease again.
		if live, err := clusterset.Member(ctx, h.Local.Live, h.Namespace); live == nil || live.UID != set.UID {
			return errors.Join(errLocal, err)
		}
		return h.renew(ctx, lease, settings)
	})
	return settings, err
}

// connect makes sure that h.conn is open, and made from the current credentials.
func (h *heartbeat) connect(ctx context.Context, set *v1alpha1.ClusterSet) error {
	credentials, err := join.LoadCredentials(ctx, h.Local, set)
	if h.conn != nil && h.conn.synced != nil && (h.conn.Err() != nil || h.conn.set != set.UID || h.conn.credentials != credentials) {
		log.FromContext(ctx).Info("Reconnecting to the leader", "cause", h.conn.Err())
		h.hangUp(outcome{set: set.UID})
	}
	if err != nil || h.conn != nil && h.conn.synced != nil {
		return err
	}
	if h.conn != nil {
		h.conn.Close()
	}
	h.conn = nil
	v, err := credentials.Dial(ctx)
	if err == nil {
		h.conn = &connection{Cache: v, set: set.UID, credentials: credentials}
	}
	return err
}

func (h *heartbeat) renew(ctx context.Context, lease *coordinationv1.Lease, settings v1alpha1.Settings) error {
	id, now := h.conn.credentials.ClusterID, metav1.NowMicro()
	absent := lease == nil
	if absent {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: h.conn.Namespace, Name: id}}
	}
	if membership.LeaseHolder(lease) == "" {
		lease.Spec.HolderIdentity, lease.Spec.AcquireTime = &h.clusterUID, &now
	}
	lease.Labels = labels.Merge(lease.Labels, export.OwnerLabels(id))
	lease.Spec.RenewTime = &now
	lease.Spec.LeaseDurationSeconds = new(int32(math.Ceil(settings.Lease().Seconds())))
	if wanted, ok := h.vouchable(ctx); ok {
		withdrawal.Confirm(lease, wanted)
	}
	if absent {
		return h.conn.Direct.Create(ctx, lease)
	}
	return h.conn.Direct.Update(ctx, lease)
}

// vouchable returns the wanted exports, if this replica is the one that knows them.
func (h *heartbeat) vouchable(ctx context.Context) ([]string, bool) {
	select {
	case <-h.elected:
		if h.outcome.Load().view == h.conn.Cache && kube.CheckLeaderLock(ctx) == nil {
			return h.Ledger.roster(ctx, h.conn.Cache)
		}
	default:
	}
	return nil, false
}

// succeeded starts to list the leader after a connection's first heartbeat, and
// hands out the View when that is done. Heartbeats go on meanwhile.
func (h *heartbeat) succeeded(ctx context.Context) {
	conn := h.conn
	h.denials, conn.missed = 0, false
	if conn.synced == nil {
		conn.synced = make(chan struct{})
		go func() {
			if h.Sync(conn.Cache) == nil {
				close(conn.synced)
				h.poke()
				conn.PollLeases()
			} else {
				// Do not spin on a leader that takes heartbeats and refuses lists.
				log.FromContext(ctx).V(1).Info("Cannot list the leader", "cause", conn.Err())
				<-time.After(redial)
			}
			h.poke()
		}()
	}
	select {
	case <-conn.synced:
		h.announce(outcome{set: conn.set, view: conn.Cache, credentials: conn.credentials})
	default:
	}
}

func (h *heartbeat) failed(ctx context.Context, set *v1alpha1.ClusterSet, err error) {
	if errors.Is(err, errLocal) || ctx.Err() != nil {
		log.FromContext(ctx).V(1).Info("Skipped a heartbeat", "cause", err.Error())
		return
	}
	down, _ := problem.Split(err)
	if h.conn != nil {
		down = h.conn.credentials.Explain(err)
		// One slow answer is no reason to list everything again.
		if down.Reason == v1alpha1.ReasonLeaderUnreachable && h.conn.synced != nil && h.conn.Err() == nil && !h.conn.missed {
			h.conn.missed = true
			return
		}
	} else if down == nil {
		down = problem.New(v1alpha1.ReasonInvalidSecret, "cannot prepare a connection to %s: %v", set.Spec.Leader.Server, err)
	}

	last := h.outcome.Load().down
	if down.Reason != v1alpha1.ReasonAccessDenied {
		h.denials = 0
	} else if h.denials++; h.denials < denialsToBelieve {
		down = last
	}
	// One outage is one piece of news, however its errors vary.
	if last != nil && down != nil && last.Reason == v1alpha1.ReasonLeaderUnreachable && down.Reason == last.Reason &&
		h.outcome.Load().server == set.Spec.Leader.Server {
		down = last
	}
	h.hangUp(outcome{set: set.UID, server: set.Spec.Leader.Server, down: down})
}

func (h *heartbeat) hangUp(o outcome) {
	if h.conn != nil {
		h.conn.Close()
		h.conn = nil
	}
	h.announce(o)
}

func (h *heartbeat) poke() {
	select {
	case h.nudge <- event.TypedGenericEvent[struct{}]{}:
	default:
	}
}
