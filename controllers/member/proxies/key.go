package proxies

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/keys"
)

// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=secrets,verbs=create

// keyMaker gives a member that offers the Proxy path a key. One that exists is never changed, whoever made it.
type keyMaker struct{ *link.Link }

func setupKey(mgr manager.Manager, l *link.Link) error {
	return builder.ControllerManagedBy(mgr).Named("proxy-key").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&corev1.Secret{}, enqueue.Singleton, builder.WithPredicates(enqueue.OnCreateOrDelete)).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		Complete(converge.RetryingRejections(keyMaker{l}))
}

func secretKey(l *link.Link) client.ObjectKey {
	return client.ObjectKey{Namespace: l.Namespace, Name: names.ProxySecret}
}

func (k keyMaker) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := k.State(ctx)
	if state.Set == nil || !state.Set.Offers(v1alpha1.PathProxy) {
		return reconcile.Result{}, err
	}
	// The proxies go on with a key whose Secret was deleted. They would give it up for one that no peer can learn of.
	if state.Leader == nil && len(kube.OrNew(state.Set.Status.Proxy).PublicKeys) > 0 {
		return reconcile.Result{}, nil
	}
	existing, err := kube.Peek[corev1.Secret](ctx, k.Local, secretKey(k.Link))
	if existing != nil || err != nil {
		return reconcile.Result{}, err
	}
	key, err := keys.Generate()
	if err != nil {
		return reconcile.Result{}, err
	}
	_, err = converge.For[corev1.Secret](k.Local, nil).Converge(ctx, secretKey(k.Link),
		func(current *corev1.Secret) *corev1.Secret {
			if current != nil {
				return current
			}
			return &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Labels: converge.OwnedBy(v1alpha1.ManagedByMember)},
				Data:       map[string][]byte{keys.Current: key},
			}
		})
	return reconcile.Result{}, err
}
