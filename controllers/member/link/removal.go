package link

import (
	"context"
	"errors"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=multicluster.atoll.dev,resources=clustersets,verbs=delete
// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=secrets,resourceNames=atoll-join;atoll-renewed-token,verbs=delete
// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=configmaps,verbs=create
// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=configmaps,resourceNames=atoll-exclusions,verbs=get;update;delete

// removal takes the member out of its set when the leader's administrator removes it. Without
// a ClusterSet the other controllers remove what they have made, as they do after `atollctl leave`.
//
// It runs on every replica: the notice lasts a few seconds, which is less than an election may take.
type removal struct {
	*Link
	uncached converge.Cluster
	// noticed is the connection over which the notice came.
	noticed atomic.Pointer[outcome]
}

func setupRemoval(mgr manager.Manager, l *Link) error {
	uncached, err := converge.Uncached(mgr)
	if err != nil {
		return err
	}
	r := &removal{Link: l, uncached: uncached}
	return builder.ControllerManagedBy(mgr).Named("removal").WithOptions(enqueue.EveryReplicaOptions()).
		WatchesRawSource(l.Watch(&v1alpha1.MemberCluster{}, handler.Funcs{UpdateFunc: r.notice})).
		Complete(r)
}

// notice believes only a change that it has watched. A notice in the initial list may be from a backup.
func (r *removal) notice(
	ctx context.Context, e event.UpdateEvent, q workqueue.TypedRateLimitingInterface[reconcile.Request],
) {
	before := e.ObjectOld.GetAnnotations()[v1alpha1.AnnotationRemovedAt]
	after := e.ObjectNew.GetAnnotations()[v1alpha1.AnnotationRemovedAt]
	connected := r.outcome.Load()
	if after != "" && after != before && e.ObjectNew.GetName() == connected.credentials.ClusterID {
		r.noticed.Store(connected)
		enqueue.Singleton.Update(ctx, e, q)
	}
}

func (r *removal) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	noticed := r.noticed.Load()
	set, err := clusterset.Member(ctx, r.Local.Live, r.Namespace)
	if set == nil || set.UID != noticed.set {
		return reconcile.Result{}, err
	}
	var secret *corev1.Secret
	if set.Spec.Leader.SecretName == names.JoinSecret {
		key := client.ObjectKey{Namespace: r.Namespace, Name: names.JoinSecret}
		secret, err = kube.Get[corev1.Secret](ctx, r.Local.Live, key)
		if err != nil {
			return reconcile.Result{}, err
		}
	}

	if err := join.SaveExclusions(ctx, r.uncached, set); err != nil { // The dead do not wait for that.
		log.FromContext(ctx).Error(err, "Cannot keep the exclusions for a later join")
	}
	// The ClusterSet goes first: that stops the heartbeat, which would take the Lease again.
	if err := deleteExactly(ctx, r.Local, set); err != nil {
		return reconcile.Result{}, err
	}
	log.FromContext(ctx).Info("Left the set, since the leader's administrator removed this member", "set", set.Name)
	r.Reporter.Events.Eventf(set, nil, corev1.EventTypeWarning, "Removed", "Leave",
		"The leader's administrator removed %s from the set, so its imports are removed", set.Spec.ClusterID)
	return reconcile.Result{}, errors.Join(
		r.deleteJoinSecret(ctx, secret), r.deleteRenewedToken(ctx), r.acknowledge(ctx, noticed.credentials))
}

func (r *removal) deleteRenewedToken(ctx context.Context) error {
	_, err := converge.For[corev1.Secret](r.Local, converge.OwnedBy(v1alpha1.ManagedByMember)).
		Converge(ctx, client.ObjectKey{Namespace: r.Namespace, Name: names.RenewedToken}, converge.Remove)
	return err
}

// deleteJoinSecret deletes the Secret, which may be nil, if `atollctl join` made it.
func (r *removal) deleteJoinSecret(ctx context.Context, secret *corev1.Secret) error {
	if secret == nil || secret.Labels[v1alpha1.LabelManagedBy] != v1alpha1.ManagedByCLI {
		return nil
	}
	return deleteExactly(ctx, r.Local, secret)
}

// deleteExactly deletes obj, but no successor under its name.
func deleteExactly[T any, P kube.Object[T]](ctx context.Context, cluster converge.Cluster, obj P) error {
	_, err := converge.For[T, P](cluster, nil).Converge(ctx, client.ObjectKeyFromObject(obj), func(current *T) *T {
		if current != nil && P(current).GetUID() != obj.GetUID() {
			return current
		}
		return nil
	})
	return err
}

// acknowledge releases the Lease, for which `remove member` waits. It dials, since the link ends with the ClusterSet.
func (r *removal) acknowledge(ctx context.Context, credentials join.Credentials) error {
	ctx, cancel := context.WithTimeout(ctx, minTimeout)
	defer cancel()
	clusterUID, err := join.ClusterUID(ctx, r.Local.Live)
	if err != nil {
		return err
	}
	leader, err := credentials.Dial(ctx)
	if err != nil {
		return err
	}
	defer leader.Close()
	err = join.ReleaseLease(ctx, leader.Direct, leader.Key(credentials.ClusterID), clusterUID)
	if err != nil {
		// Our access may be gone already: the other replica has answered, or the command has stopped waiting.
		log.FromContext(ctx).V(1).Info("Could not release the Lease", "cause", err.Error())
	}
	return nil
}
