package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	clientrest "k8s.io/client-go/rest"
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
	return on(ctx, func(ctx context.Context, b bench) error {
		p, err := b.exportedProbe(ctx, "shared", 5)
		if err != nil {
			return err
		}
		present := 2
		for _, members := range []int{2, 20, 200} {
			missing := members - present
			for ; present < members; present++ {
				if err := b.simulate(ctx, present); err != nil {
					return err
				}
			}
			if missing > 0 {
				if err := until(ctx, p.events, func(e watch.Event) bool {
					if e.Type == watch.Added {
						missing--
					}
					return missing == 0
				}); err != nil {
					return err
				}
			}
			rest(ctx, 5*time.Second)
			cost, err := b.writesPerChange(ctx, p)
			if err != nil {
				return err
			}
			fmt.Printf("  %3d members   p50 %6.2f ms   p99 %6.2f ms   writes: %s\n", members, percentile(p.times, 50), percentile(p.times, 99), cost)
		}
		return nil
	})
}

// simulate adds a client of the leader that heartbeats, exports the Service, and
// watches every export over a connection of its own. It imports nothing.
func (b bench) simulate(ctx context.Context, n int) error {
	id := fmt.Sprint("member-", n)
	service := sandbox.Service("shared", "cart")
	service.Spec.IPFamilies, service.Spec.Ports[0].Protocol = []corev1.IPFamily{corev1.IPv4Protocol}, corev1.ProtocolTCP
	service.Spec.SessionAffinity, service.Spec.InternalTrafficPolicy = corev1.ServiceAffinityNone, new(corev1.ServiceInternalTrafficPolicyCluster)
	slice := sandbox.Slice("shared", "cart", "cart", []discoveryv1.Endpoint{{Addresses: []string{fmt.Sprintf("10.200.%d.1", n)}}})
	offer := export.ServiceSpec(id, &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Now()}}, service)
	if err := errors.Join(
		b.admit(ctx, id),
		harness.Own[v1alpha1.ResourceExport](b.Leader, names.Shard(id, offer.Key(), slice.Name, slice.AddressType)).Create(ctx,
			&v1alpha1.ResourceExport{Spec: export.ShardSpec(id, slice, slice.Endpoints)}),
		harness.Own[v1alpha1.ResourceExport](b.Leader, names.ServiceExport(id, offer.Key())).Create(ctx, &v1alpha1.ResourceExport{Spec: offer}),
	); err != nil {
		return err
	}
	config := clientrest.CopyConfig(b.Leader.Config)
	config.Dial = (&net.Dialer{}).DialContext // A dialer of its own gets it a connection of its own.
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	events, err := clientset.RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String(), "namespaces", v1alpha1.DefaultLeaderNamespace, "resourceexports").
		Param("watch", "true").Param("resourceVersion", "0").Stream(ctx)
	if err == nil {
		go io.Copy(io.Discard, events) //nolint:errcheck // It ends with ctx.
	}
	return err
}

// admit adds a member that only heartbeats.
func (b bench) admit(ctx context.Context, id string) error {
	lease := harness.Own[coordinationv1.Lease](b.Leader, id)
	err := errors.Join(harness.Own[v1alpha1.MemberCluster](b.Leader, id).Create(ctx, &v1alpha1.MemberCluster{}), lease.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Labels: export.OwnerLabels(id)}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &id, RenewTime: new(metav1.NowMicro())},
	}))
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		// A heartbeat that fails shows in the count of writes, as a change of state.
		_ = lease.Edit(ctx, func(l *coordinationv1.Lease) { l.Spec.RenewTime = new(metav1.NowMicro()) })
	}, v1alpha1.Settings{}.Heartbeat())
	return err
}
