// Package link owns a member's connection to the leader: it heartbeats, keeps a
// cache of the leader, and copies what the member must remember of the set into
// its ClusterSet. To every other controller being disconnected is an ordinary
// state, and they are enqueued when it begins and ends.
package link

import (
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustersets,verbs=get;list;watch
// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustersets/status,verbs=update
// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

// Link is the member's side of the set, shared by all its controllers.
type Link struct {
	// Sources give the events on the leader.
	leadercache.Sources
	// Local is the member's own cluster.
	Local    converge.Cluster
	Reporter report.Reporter
	// Namespace is Atoll's own, in the member.
	Namespace string
	// tokenFile has the Pod's projected token for the leader.
	tokenFile string
	// Ledger has the exports that the heartbeat confirms.
	Ledger *withdrawal.Ledger[reconcile.Request]
	// Updates has the Services whose exports exist, and cannot be updated.
	Updates kube.Failures[reconcile.Request]

	outcome atomic.Pointer[outcome]
	// followed is for the Lease. It is nil until TellFollowed is called.
	followed atomic.Pointer[string]
	// changes asks for a heartbeat before its time.
	changes chan event.TypedGenericEvent[struct{}]
}

// outcome is how the last attempt to connect for one ClusterSet went.
type outcome struct {
	set    types.UID
	server string
	leader *leadercache.Cache
	// credentials are those of leader.
	credentials join.Credentials
	down        *problem.Problem
}

// State is the membership at one moment.
type State struct {
	// Set is the member's ClusterSet, or nil if it has joined none. It must not be changed.
	Set *v1alpha1.ClusterSet
	// Leader is nil unless the member is connected, with a synced cache.
	Leader *leadercache.Cache
	// Down says why the member is not connected. It is nil while that is not
	// known yet, as after a start: no status should change for that.
	Down *problem.Problem
}

// Setup adds the link's controllers to mgr.
func Setup(mgr manager.Manager, namespace, tokenFile string) (*Link, error) {
	local := converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader())
	l := &Link{
		Local:     local,
		Reporter:  report.Reporter{Cluster: local, Events: mgr.GetEventRecorder("atoll-member"), Namespace: namespace},
		Namespace: namespace,
		tokenFile: tokenFile,
		Ledger:    withdrawal.NewLedger[reconcile.Request](),
		changes:   make(chan event.TypedGenericEvent[struct{}], 1),
	}
	l.outcome.Store(&outcome{})
	return l, errors.Join(setupHeartbeat(mgr, l), setupStatus(mgr, l), setupCredential(mgr, l), setupRemoval(mgr, l))
}

// State returns the membership as it is now.
func (l *Link) State(ctx context.Context) (State, error) {
	set, err := clusterset.Member(ctx, l.Local, l.Namespace)
	state := State{Set: set}
	if o := l.outcome.Load(); set != nil && o.set == set.UID {
		state.Down = o.down
		if o.leader != nil && o.leader.Err() == nil {
			state.Leader = o.leader
		}
	}
	return state, err
}

// loadCredentials returns what the member of set presents to the leader.
func (l *Link) loadCredentials(ctx context.Context, set *v1alpha1.ClusterSet) (join.Credentials, error) {
	credentials, err := join.LoadCredentials(ctx, l.Local, set)
	if credentials.Projected {
		credentials.TokenFile = l.tokenFile
	}
	return credentials, err
}

// TellFollowed has the heartbeats carry a membership.Followed, and sends one at once if that is news.
func (l *Link) TellFollowed(text string) {
	if text != "" && text != ptr.Deref(l.followed.Swap(&text), "") {
		l.enqueue()
	}
}

func (l *Link) enqueue() {
	select {
	case l.changes <- event.TypedGenericEvent[struct{}]{}:
	default:
	}
}

// Connection returns the cache of the leader, or nil, and the ID under which the member is connected.
// It is for ordering a queue: State reads the ClusterSet too, which is slow for thousands of events at once.
func (l *Link) Connection() (leader *leadercache.Cache, clusterID string) {
	o := l.outcome.Load()
	return o.leader, o.credentials.ClusterID
}

// IsSelf reports whether the member is connected under this ID.
func (l *Link) IsSelf(clusterID string) bool {
	return l.outcome.Load().credentials.ClusterID == clusterID
}

// MayPublish reports whether exports may be written. One who is Left or Evicted
// waits until the leader has seen it return, or the leader would delete them again.
func (s State) MayPublish(ctx context.Context) (bool, error) {
	if s.Leader == nil {
		return false, nil
	}
	self, err := kube.Get[v1alpha1.MemberCluster](ctx, s.Leader, s.Leader.Key(s.Set.Spec.ClusterID))
	return err == nil && (self == nil || !self.Status.State.Gone()), err
}

// announce stores an outcome and, if it is news, enqueues the other controllers.
func (l *Link) announce(o outcome) {
	old := l.outcome.Swap(&o)
	if old.set != o.set || old.leader != o.leader || !ptr.Equal(old.down, o.down) {
		l.Publish(o.leader)
	}
}
