// Package namespaces keeps a ServiceExport for each Service of a Namespace that is exported as a whole.
// It leaves alone those that users have made.
package namespaces

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
)

// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports,verbs=create;update;delete
// +kubebuilder:rbac:groups="",resources=namespaces;services,verbs=get

type reconciler struct {
	cluster converge.Cluster
	writer  *converge.Writer[mcs.ServiceExport, *mcs.ServiceExport]
}

// Setup adds the package's controller to mgr.
func Setup(mgr manager.Manager) error {
	cluster := converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader())
	r := &reconciler{
		cluster: cluster,
		writer:  converge.For[mcs.ServiceExport](cluster, converge.OwnedBy(v1alpha1.ManagedByNamespace)),
	}
	keysChanged := builder.WithPredicates(predicate.Or(
		predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))
	return builder.ControllerManagedBy(mgr).Named("namespaces").WithOptions(enqueue.ElectedOptions(4)).
		For(&mcs.ServiceExport{}, keysChanged).
		Watches(&corev1.Service{}, &handler.EnqueueRequestForObject{}).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.inNamespace), keysChanged).
		Complete(reconcile.Func(r.reconcile))
}

// reconcile confirms its facts before a write. A user who restricts a Namespace and then
// creates a Service must not have that exported under the old rule by a cache that is behind.
func (r *reconciler) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	existing, err := r.writer.Read(ctx, req.NamespacedName)
	if err != nil || r.writer.Obstacle(existing) != nil {
		return reconcile.Result{}, err
	}
	_, err = r.writer.ConvergeLive(ctx, req.NamespacedName,
		func(live bool) (converge.Decide[mcs.ServiceExport], error) {
			return decide(ctx, r.cluster.Reader(live), req.NamespacedName)
		})
	return reconcile.Result{}, err
}

func decide(
	ctx context.Context, reader client.Reader, key client.ObjectKey,
) (converge.Decide[mcs.ServiceExport], error) {
	namespace, err := kube.Peek[corev1.Namespace](ctx, reader, client.ObjectKey{Name: key.Namespace})
	if err != nil {
		return nil, err
	}
	service, err := kube.Peek[corev1.Service](ctx, reader, key)
	if err != nil {
		return nil, err
	}
	return func(current *mcs.ServiceExport) *mcs.ServiceExport {
		if namespace == nil || namespace.DeletionTimestamp != nil {
			return current
		}
		return export.ForNamespace(namespace, service, current)
	}, nil
}

func (r *reconciler) inNamespace(ctx context.Context, namespace client.Object) (requests []reconcile.Request) {
	var (
		services corev1.ServiceList
		exports  mcs.ServiceExportList
	)
	there := client.InNamespace(namespace.GetName())
	if err := errors.Join(
		r.cluster.List(ctx, &services, there, client.UnsafeDisableDeepCopy),
		r.cluster.List(ctx, &exports, there, client.UnsafeDisableDeepCopy),
	); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list a Namespace's Services")
	}
	for i := range services.Items {
		requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(&services.Items[i]))...)
	}
	for i := range exports.Items {
		requests = append(requests, enqueue.Service(client.ObjectKeyFromObject(&exports.Items[i]))...)
	}
	return requests
}

// Trim is the cache's transform for Namespaces. All that matters is whether one exists, and its keys of Atoll's.
func Trim(obj any) (any, error) {
	n, ok := obj.(*corev1.Namespace)
	if !ok {
		return obj, nil
	}
	isForeign := func(key, _ string) bool { return !keys.MeantForAtoll(key) }
	maps.DeleteFunc(n.Labels, isForeign)
	maps.DeleteFunc(n.Annotations, isForeign)
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:              n.Name,
		UID:               n.UID,
		ResourceVersion:   n.ResourceVersion,
		DeletionTimestamp: n.DeletionTimestamp,
		Labels:            n.Labels,
		Annotations:       n.Annotations,
	}}, nil
}
