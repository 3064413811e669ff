// Package member puts a member's controllers together. Each job has a package below it.
// It owns what they share: the options of the cache, and the gauges. Only cmd/atoll imports it.
package member

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/exporter"
	"atoll.dev/atoll/controllers/member/followed"
	"atoll.dev/atoll/controllers/member/gateway"
	"atoll.dev/atoll/controllers/member/global"
	"atoll.dev/atoll/controllers/member/importer"
	"atoll.dev/atoll/controllers/member/leased"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/controllers/member/namespaces"
	"atoll.dev/atoll/controllers/member/portreadiness"
	"atoll.dev/atoll/controllers/member/properties"
	"atoll.dev/atoll/controllers/member/proxies"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=atoll-system,groups=coordination.k8s.io,resources=leases,resourceNames=member.atoll.dev,verbs=get;update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// CacheOptions returns what the manager's cache must and must not hold.
func CacheOptions(namespace string) cache.Options {
	own := map[string]cache.Config{namespace: {}}
	ofAgentsAndProxies, _ := labels.NewRequirement( // Its arguments are valid.
		v1alpha1.LabelManagedBy, selection.In, []string{v1alpha1.ManagedByAgent, v1alpha1.ManagedByProxy})
	return cache.Options{
		NewInformer:      kube.NewInformer,
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:               {Transform: kube.TrimNode},
			&corev1.Namespace{}:          {Transform: namespaces.Trim},
			&corev1.Service{}:            {Transform: origin.Trim},
			&discoveryv1.EndpointSlice{}: {Transform: origin.Trim},
			&coordinationv1.Lease{}: {
				Namespaces: own,
				Label:      labels.NewSelector().Add(*ofAgentsAndProxies),
			},
			&appsv1.DaemonSet{}: {
				Namespaces: own,
				Field:      fields.OneTermEqualSelector("metadata.name", names.Agent),
			},
			&corev1.Secret{}:              {Namespaces: own},
			&v1alpha1.ClusterSet{}:        {Namespaces: own},
			&v1alpha1.ClusterGateway{}:    {Namespaces: own},
			&v1alpha1.ClusterInfoImport{}: {Namespaces: own},
		},
	}
}

// Setup adds a member's controllers to mgr, which was made with CacheOptions.
// tokenFile has the projected token, for a ClusterSet that asks for it.
func Setup(mgr manager.Manager, namespace, tokenFile string) error {
	l, err := link.Setup(mgr, namespace, tokenFile)
	if err != nil {
		return err
	}
	origins, err := origin.NewFinder(mgr)
	if err != nil {
		return err
	}
	globals, err := global.Setup(mgr, l)
	if err != nil {
		return err
	}
	registerMetrics(l)
	return errors.Join(
		gateway.Setup(mgr, l),
		proxies.Setup(mgr, l),
		namespaces.Setup(mgr),
		exporter.Setup(mgr, l, origins),
		importer.Setup(mgr, l, origins),
		followed.Setup(mgr, l, globals),
		properties.Setup(mgr, l),
		portreadiness.Setup(mgr, origins),
		leased.Setup(mgr, origins),
	)
}
