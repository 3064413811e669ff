package leadercache

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

// Selection is a key to a Cache's exports or imports.
type Selection string

// ClusterInfos selects every ClusterInfo.
const ClusterInfos Selection = "ClusterInfo"

// OfCluster selects a member's exports.
func OfCluster(clusterID string) Selection { return Selection(clusterID) }

// OfService selects all that is about a Service.
func OfService(service types.NamespacedName) Selection { return Selection(service.String()) }

// InNamespace selects the imports of a Namespace's Services.
func InNamespace(namespace string) Selection { return Selection(namespace) }

// Exports returns the cache's own objects, in no order.
func (c *Cache) Exports(s Selection) []*v1alpha1.ResourceExport { return c.exports.Get(string(s)) }

// Imports returns the cache's own objects, in no order.
func (c *Cache) Imports(s Selection) []*v1alpha1.ResourceImport { return c.imports.Get(string(s)) }

// Members returns the cache's own objects, in no order.
func (c *Cache) Members() []*v1alpha1.MemberCluster { return c.members.All() }

// AllExports returns the cache's own objects, in no order.
func (c *Cache) AllExports() []*v1alpha1.ResourceExport { return c.exports.All() }

// AllImports returns the cache's own objects, in no order.
func (c *Cache) AllImports() []*v1alpha1.ResourceImport { return c.imports.All() }

// newInformer makes an informer as controller-runtime would, and adds the Cache's indexes to it.
func (c *Cache) newInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	informer := toolscache.NewSharedIndexInformer(c.listOnce(source), kind, resync, indexers)
	var err error
	switch kind.(type) {
	case *v1alpha1.ResourceExport:
		c.exports, err = kube.NewIndex(informer, "selection", func(e *v1alpha1.ResourceExport) []string {
			return []string{about(e.Spec.Kind, e.Spec.ServiceName), string(OfCluster(e.Spec.ClusterID))}
		})
	case *v1alpha1.MemberCluster:
		c.members, err = kube.NewIndex(informer, "selection", func(*v1alpha1.MemberCluster) []string { return nil })
	case *v1alpha1.ResourceImport:
		c.imports, err = kube.NewIndex(informer, "selection", func(i *v1alpha1.ResourceImport) []string {
			return []string{about(i.Spec.Kind, i.Spec.ServiceName), string(InNamespace(i.Spec.Namespace))}
		})
	}
	if err != nil {
		c.end(err)
	}
	return informer
}

func about(kind v1alpha1.ResourceKind, service v1alpha1.ServiceName) string {
	if kind == v1alpha1.KindClusterInfo {
		return string(ClusterInfos)
	}
	return string(OfService(service.Key()))
}
