// Package clusterdns finds where a cluster's own DNS must be told of clusterset.local, and edits those places.
// It goes by the ConfigMaps that the workloads of kube-system read, and not by the platform's name.
package clusterdns

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/corefile"
	"atoll.dev/atoll/internal/kube"
)

// The places that are known.
var (
	// Corefile is that of a cluster that runs CoreDNS in the usual way.
	Corefile = Place{"coredns", "Corefile"}
	// custom is imported by a Corefile that the platform rewrites, as on k3s and AKS.
	custom = Place{"coredns-custom", "atoll.server"}
	// stubDomains are read by kube-dns, and by NodeLocal DNSCache as Kubernetes ships it.
	stubDomains = Place{"kube-dns", "stubDomains"}
	// nodeCaches are the Corefiles of NodeLocal DNSCache. It passes only cluster.local on to the cluster's DNS.
	nodeCaches = []Place{{"node-local-dns", "Corefile"}, {"nodelocaldns", "Corefile"}}

	// Places are all of them.
	Places = append([]Place{Corefile, custom, stubDomains}, nodeCaches...)
)

// Setup is how a cluster's DNS is configured.
type Setup struct {
	// Needed are the places that must forward the zone, for every Pod to resolve it.
	Needed []Place
	// configMaps are by name. One that does not exist is empty.
	configMaps map[string]*corev1.ConfigMap
}

// ConfigMap returns that of a place, as it was read.
func (s Setup) ConfigMap(p Place) *corev1.ConfigMap { return kube.OrNew(s.configMaps[p.Name]) }

// Text returns what a place held when it was read.
func (s Setup) Text(p Place) string { return s.ConfigMap(p).Data[p.Key] }

// Read returns a cluster's Setup.
func Read(ctx context.Context, cluster client.Reader) (Setup, error) {
	s := Setup{configMaps: map[string]*corev1.ConfigMap{}}
	for _, p := range Places {
		configMap, err := kube.Get[corev1.ConfigMap](ctx, cluster, p.ObjectKey())
		if err != nil {
			return Setup{}, err
		}
		s.configMaps[p.Name] = configMap
	}
	mounts, err := readMounts(ctx, cluster)
	if err != nil {
		return Setup{}, err
	}
	s.Needed = s.needed(mounts)
	return s, nil
}

// readMounts returns, for each workload of kube-system, the names of the ConfigMaps that it mounts.
func readMounts(ctx context.Context, cluster client.Reader) (mounts []sets.Set[string], _ error) {
	var (
		deployments appsv1.DeploymentList
		daemonSets  appsv1.DaemonSetList
	)
	system := client.InNamespace(metav1.NamespaceSystem)
	err := errors.Join(cluster.List(ctx, &deployments, system), cluster.List(ctx, &daemonSets, system))
	for i := range deployments.Items {
		mounts = append(mounts, configMapsOf(&deployments.Items[i].Spec.Template.Spec))
	}
	for i := range daemonSets.Items {
		mounts = append(mounts, configMapsOf(&daemonSets.Items[i].Spec.Template.Spec))
	}
	return mounts, err
}

func configMapsOf(pod *corev1.PodSpec) sets.Set[string] {
	names := sets.New[string]()
	for i := range pod.Volumes {
		if source := pod.Volumes[i].ConfigMap; source != nil {
			names.Insert(source.Name)
		}
	}
	return names
}

func (s Setup) needed(mounts []sets.Set[string]) (places []Place) {
	// withoutStubs are mounted by a workload that reads no stub domains.
	mounted, withoutStubs := sets.New[string](), sets.New[string]()
	for _, names := range mounts {
		mounted = mounted.Union(names)
		if !names.Has(stubDomains.Name) {
			withoutStubs = withoutStubs.Union(names)
		}
	}
	switch text := s.Text(Corefile); {
	case corefile.ImportsServers(text) && mounted.Has(custom.Name):
		places = append(places, custom)
	case text != "":
		places = append(places, Corefile)
	}
	if mounted.Has(stubDomains.Name) {
		places = append(places, stubDomains)
	}
	for _, cache := range nodeCaches {
		if withoutStubs.Has(cache.Name) && s.Text(cache) != "" {
			places = append(places, cache)
		}
	}
	return places
}

// IsPatched reports whether Atoll has patched any place.
func (s Setup) IsPatched() bool {
	for _, p := range Places {
		if p.Patched(s.ConfigMap(p)) {
			return true
		}
	}
	return false
}

// MayServeOtherwise reports whether someone may have given the zone to another file than the place's own.
func (s Setup) MayServeOtherwise(p Place) bool {
	if p != custom {
		return corefile.Imports(s.Text(p))
	}
	texts := append(slices.Collect(maps.Values(s.ConfigMap(custom).Data)), s.Text(Corefile))
	return slices.ContainsFunc(texts, corefile.Serves)
}

// CheckPatch says why the cluster's DNS cannot be patched, before anything is changed.
func (s Setup) CheckPatch() error {
	if len(s.Needed) == 0 {
		return fmt.Errorf("this cluster has no Corefile in the ConfigMap %s: "+
			"leave out --patch-corefile, and give the printed stanza to its DNS", Corefile.ObjectKey())
	}
	// A zone that two of its files name would stop CoreDNS.
	for _, name := range []string{Corefile.Name, custom.Name} {
		for key, text := range kube.OrNew(s.configMaps[name]).Data {
			if others, _ := corefile.Revert(text); corefile.Serves(others) {
				return Place{name, key}.refusal(corefile.ErrServed)
			}
		}
	}
	for _, p := range s.Needed {
		if err := p.Patch(s.ConfigMap(p).DeepCopy(), ""); err != nil {
			return err
		}
	}
	return nil
}
