package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// measureMembers times one change in a Service that every member exports.
func measureMembers(ctx context.Context) error {
	fmt.Println("\nOne endpoint change in a Service that all members export; all but two are simulated")
	return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
		p, err := b.exportedProbe(ctx, "shared", 5)
		if err != nil {
			return err
		}
		present := 2
		for _, members := range []int{2, 20, 200} {
			for n := present; n < members; n++ {
				if err := b.simulate(ctx, n); err != nil {
					return err
				}
			}
			if err := untilAdded(ctx, p.events, members-present); err != nil {
				return err
			}
			present = members
			sleep(ctx, 5*time.Second)
			cost, err := b.writesPerChange(ctx, p)
			if err != nil {
				return err
			}
			fmt.Printf("  %3d members   p50 %6.2f ms   p99 %6.2f ms   writes: %s\n",
				members, percentile(p.times, 50), percentile(p.times, 99), cost)
		}
		return nil
	})
}

// simulate adds a client of the leader that heartbeats, exports the Service, and
// watches every export over a connection of its own. It imports nothing.
func (b bench) simulate(ctx context.Context, n int) error {
	id := fmt.Sprint("member-", n)
	if err := b.admit(ctx, id); err != nil {
		return err
	}
	if err := b.publishShared(ctx, id, fmt.Sprintf("10.200.%d.1", n)); err != nil {
		return err
	}
	return b.watchExports(ctx)
}

// publishShared writes the exports of a member whose shared Service has one endpoint.
func (b bench) publishShared(ctx context.Context, id, address string) error {
	service := sandbox.Service("shared", "cart")
	// These are what an API server gives east's Service, with which this one must not conflict.
	service.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	service.Spec.Ports[0].Protocol = corev1.ProtocolTCP
	service.Spec.SessionAffinity = corev1.ServiceAffinityNone
	service.Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyCluster)
	serviceExport := &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Now()}}
	spec := export.ServiceSpec(setOf(id), serviceExport, service)

	create := func(name string, spec v1alpha1.ResourceExportSpec) error {
		return harness.Own[v1alpha1.ResourceExport](b.Leader, name).Create(ctx, &v1alpha1.ResourceExport{Spec: spec})
	}
	slice := sandbox.Slice("shared", "cart", "cart", []discoveryv1.Endpoint{{Addresses: []string{address}}})
	shardName := names.Shard(id, spec.Key(), slice.Name, slice.AddressType)
	if err := create(shardName, shardOf(id, slice)); err != nil {
		return err
	}
	return create(names.ServiceExport(id, spec.Key()), spec)
}

// watchExports watches every export on the leader until ctx ends, and discards what it is sent.
func (b bench) watchExports(ctx context.Context) error {
	config := rest.CopyConfig(b.Leader.Config)
	config.Dial = (&net.Dialer{}).DialContext // A dialer of its own gets it a connection of its own.
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	stream, err := clientset.RESTClient().Get().
		AbsPath("/apis", v1alpha1.GroupVersion.String()).
		Namespace(v1alpha1.DefaultLeaderNamespace).
		Resource("resourceexports").
		Param("watch", "true").
		Param("resourceVersion", "0").
		Stream(ctx)
	if err != nil {
		return err
	}
	go io.Copy(io.Discard, stream) //nolint:errcheck // It ends with ctx.
	return nil
}

// admit adds a member that only heartbeats.
func (b bench) admit(ctx context.Context, id string) error {
	if err := harness.Own[v1alpha1.MemberCluster](b.Leader, id).Create(ctx, &v1alpha1.MemberCluster{}); err != nil {
		return err
	}
	lease := harness.Own[coordinationv1.Lease](b.Leader, id)
	if err := lease.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Labels: export.OwnerLabels(id)},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &id, RenewTime: new(metav1.NowMicro())},
	}); err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		// A heartbeat that fails shows in the count of writes, as a change of state.
		_ = lease.Edit(ctx, func(l *coordinationv1.Lease) { l.Spec.RenewTime = new(metav1.NowMicro()) })
	}, v1alpha1.Settings{}.Heartbeat())
	return nil
}

// setOf returns as much of a member's ClusterSet as its exports need.
func setOf(clusterID string) *v1alpha1.ClusterSet {
	return &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: clusterID}}
}
