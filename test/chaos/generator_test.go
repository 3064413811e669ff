//go:build slow

package chaos

import (
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

const (
	steeringLabel = "applyset.kubernetes.io/part-of"
	// unusedPod is the number of an address in each member's range that no run gives to a Pod.
	unusedPod = 60000
)

// generate returns the faulty member's next write, and a description of it.
func (r *run) generate() (client.Object, string) {
	service := types.NamespacedName{Namespace: namespace, Name: pick(r, []string{r.faulty.shared, faultyService})}
	export := pick(r, []func(types.NamespacedName) *v1alpha1.ResourceExport{
		r.faultyGateway, r.faultyOffer, r.faultyOffer, r.faultyShard, r.faultyShard,
	})(service)
	export.Spec.ClusterID = faultyID
	what := fmt.Sprint(export.Spec.ClusterInfo, export.Spec.Service, export.Spec.Endpoints)

	switch victim := pick(r, memberIDs); r.random.IntN(16) {
	case 0:
		export.Spec.Withdrawn = true
		return export, "withdrawn"
	case 1:
		export.Spec.Name = pick(r, serviceNames)
		export.Name += ".misnamed"
		return export, "about " + export.Spec.Name
	case 2:
		export.Spec.ClusterID = victim
		return export, "as " + victim
	case 3:
		return &coordinationv1.Lease{ObjectMeta: faultyMeta(victim)}, "a released Lease"
	case 4:
		return withOddTime(r.faultyOffer(service)), "a time in lower case"
	}
	return export, what
}

// faultyGateway claims others' ranges and gateways. It never takes what they might need later, such as a standby's
// address: that is open to whoever comes first.
func (r *run) faultyGateway(types.NamespacedName) *v1alpha1.ResourceExport {
	info := &v1alpha1.ClusterInfo{
		Gateways: []v1alpha1.Gateway{{GatewayIP: pick(r, []string{"172.19.0.1", "172.19.0.1", "127.0.0.1"})}},
		PodCIDRs: []string{faultyRange},
	}
	victim := r.Cluster(pick(r, memberIDs))
	claim := pick(r, []string{victim.PodCIDR(), victim.PodIP(256) + "/24", "10.0.0.0/8", "0.0.0.0/0"})
	takesGateway := r.random.IntN(3) == 0
	if !r.window.outside[victim.Name] {
		info.PodCIDRs = append(info.PodCIDRs, claim)
		if takesGateway && !r.window.failedOver[victim.Name] {
			info.Gateways[0].GatewayIP = victim.Node(r.readyNode[victim.Name]).Status.Addresses[0].Address
			r.pinnedGateways[victim.Name] = true
		}
	}
	if r.proxied && r.random.IntN(3) > 0 {
		info.Proxy = r.faultyProxy(victim.Name)
	}
	return &v1alpha1.ResourceExport{
		ObjectMeta: faultyMeta(names.ClusterInfoExport(faultyID)),
		Spec:       v1alpha1.ResourceExportSpec{Kind: v1alpha1.KindClusterInfo, ClusterInfo: info},
	}
}

// faultyProxy gives another member's addresses and public keys as its own, as far as any peer knows them.
func (r *run) faultyProxy(victim string) *v1alpha1.ProxyInfo {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range memberIDs {
		if peer := r.mirrors[id].peer(victim); peer != nil {
			return peer.Spec.Proxy.DeepCopy()
		}
	}
	return nil
}

// faultyOffer says that it is the oldest, and differs in all that the oldest decides.
func (r *run) faultyOffer(service types.NamespacedName) *v1alpha1.ResourceExport {
	inConsul := pick(r, serviceNames) + "-" + namespace
	info := v1alpha1.ServiceInfo{
		Type:                  pick(r, []mcs.ServiceImportType{mcs.ClusterSetIP, mcs.Headless}),
		IPFamilies:            []corev1.IPFamily{pick(r, []corev1.IPFamily{"IPv4", "IPv4", "IPv6", "IPv5"})},
		InternalTrafficPolicy: pick(r, []corev1.ServiceInternalTrafficPolicy{"", "Local", "Nowhere"}),
		TrafficDistribution:   pick(r, []string{"", "PreferTheFuture"}),
		Prefer:                pick(r, []string{faultyID, "local", ";"}),
		Labels:                map[string]string{steeringLabel: "x"},
		Annotations:           map[string]string{"consul.hashicorp.com/service-name": inConsul},
		Ports:                 []mcs.ServicePort{{Name: "http", Protocol: "TCP", Port: pick(r, []int32{80, 80, 81})}},
	}
	for n := range pick(r, []int32{0, 0, 99}) {
		info.Ports = append(info.Ports, mcs.ServicePort{Name: fmt.Sprint("p", n), Protocol: "TCP", Port: 7000 + n})
	}
	return &v1alpha1.ResourceExport{
		ObjectMeta: faultyMeta(names.ServiceExport(faultyID, service)),
		Spec: v1alpha1.ResourceExportSpec{
			Kind:        v1alpha1.KindService,
			ClusterID:   faultyID,
			ServiceName: v1alpha1.ServiceName(service),
			SourceUID:   pick(r, []types.UID{"", "one", "another"}),
			Service:     &v1alpha1.ServiceOffer{ServiceInfo: info, ExportedAt: metav1.Unix(1, 0)},
		},
	}
}

// faultyShard lists others' Pods and Nodes, beside an address of its own.
func (r *run) faultyShard(service types.NamespacedName) *v1alpha1.ResourceExport {
	victim, slice := r.Cluster(pick(r, memberIDs)), pick(r, []string{"a", "b"})
	addresses := []string{"10.200.0.1", victim.PodIP(unusedPod), victim.Node(1).Status.Addresses[0].Address}
	if r.random.IntN(5) == 0 {
		addresses = append(addresses, pick(r, []string{"127.0.0.1", "fd00::1", "nonsense"}))
	}
	return &v1alpha1.ResourceExport{
		ObjectMeta: faultyMeta(names.Shard(faultyID, service, slice, discoveryv1.AddressTypeIPv4)),
		Spec: v1alpha1.ResourceExportSpec{
			Kind:        v1alpha1.KindEndpoints,
			ServiceName: v1alpha1.ServiceName(service),
			Endpoints: &v1alpha1.Shard{
				Slice:       slice,
				AddressType: discoveryv1.AddressTypeIPv4,
				Ports:       slicePorts(0),
				Groups: []v1alpha1.EndpointGroup{
					{EndpointState: v1alpha1.EndpointState{Ready: true, Serving: true}, Addresses: addresses},
				},
			},
		},
	}
}

// withOddTime returns an export with a time that Go's type cannot hold.
func withOddTime(export *v1alpha1.ResourceExport) client.Object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(export) // Its types cannot fail.
	_ = unstructured.SetNestedField(fields, "2026-01-01t00:00:00z", "spec", "service", "exportedAt")
	odd := &unstructured.Unstructured{Object: fields}
	odd.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ResourceExport"))
	return odd
}
