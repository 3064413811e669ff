package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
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
	"atoll.dev/atoll/test/figures"
	"atoll.dev/atoll/test/harness"
)

// measureMembers times one change in a Service that east exports, and in one that every member does.
// The baseline is the bare relay, whose write on the leader goes to as many watchers.
func measureMembers(ctx context.Context) error {
	fmt.Println("\nOne endpoint change among many members; all but two are simulated")
	return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
		p, err := b.exportedProbe(ctx, "shared", bulkEndpoints)
		if err != nil {
			return err
		}
		alone, err := b.exportedProbe(ctx, "alone", bulkEndpoints)
		if err != nil {
			return err
		}
		relay, err := b.newProbe(ctx, "relay", bulkEndpoints, b.west)
		if err != nil {
			return err
		}
		if err := b.relayChanges(ctx, "relay"); err != nil {
			return err
		}

		present, idleMillis := 2, map[int]float64{}
		for _, members := range []int{200, 1000} {
			if err := b.simulate(ctx, p, present, members); err != nil {
				return err
			}
			present = members
			idleMillis[members], err = b.idleLoad(ctx, members)
			if err != nil {
				return err
			}
			profiled := b.profileCPU(ctx, fmt.Sprint("members-", members), 10*time.Second)
			if err := sample(ctx, relay, p, alone); err != nil {
				return err
			}
			profiled()
			fmt.Printf("  %4d members   p50 %4.0f ms   p99 %4.0f ms   the relay: p50 %4.0f ms   p99 %4.0f ms\n",
				members, percentile(p.times, 50), percentile(p.times, 99),
				percentile(relay.times, 50), percentile(relay.times, 99))
		}
		compare := func(what string, p *probe) {
			ours, theirs := percentile(p.times, 99), percentile(relay.times, 99)
			record(figures.AtMost(what, ours/theirs, 1.5, "%.2f times a bare fan-out").
				Beside("%.0f ms against %.0f", ours, theirs))
		}
		compare("One change among 1,000 members, p99", alone)
		compare("The same, if all of them export that Service", p)
		record(figures.AtMost("The idle leader's CPU for each member, at 1,000 against 200",
			idleMillis[1000]/idleMillis[200], flat, "%.2f times").
			Beside("%.2f ms a second against %.2f, with its API server", idleMillis[1000], idleMillis[200]))
		return nil
	})
}

// idleLoad returns the milliseconds of CPU that the leader and its API server spend on one member in a second.
func (b bench) idleLoad(ctx context.Context, members int) (float64, error) {
	idle := 2 * v1alpha1.Settings{}.Heartbeat()
	used := func() (float64, error) {
		controller, controllerErr := spent(ctx, b.Leader.Controllers[0])
		server, serverErr := loadOf(ctx, b.Leader)
		return controller.cpuSeconds + server.cpuSeconds, errors.Join(controllerErr, serverErr)
	}
	before, beforeErr := used()
	sleep(ctx, idle)
	after, afterErr := used()
	return (after - before) * 1000 / idle.Seconds() / float64(members), errors.Join(beforeErr, afterErr)
}

// simulate adds members that heartbeat, export the probe's Service, and
// watch every export over a connection of their own. They import nothing.
func (b bench) simulate(ctx context.Context, p *probe, present, members int) error {
	err := each(members-present, func(i int) error {
		n := present + i
		id := fmt.Sprint("member-", n)
		if err := b.admit(ctx, id); err != nil {
			return err
		}
		return b.publishShared(ctx, id, fmt.Sprintf("10.200.%d.%d", n/250, 1+n%250))
	})
	if err != nil {
		return err
	}
	if err := untilAdded(ctx, p.events, members-present); err != nil {
		return err
	}
	if err := each(members-present, func(int) error { return b.watchExports(ctx) }); err != nil {
		return err
	}
	return b.awaitNoWrites(ctx)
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

// watchExports watches every export on the leader, the relay's too, until ctx ends, and discards what it is sent.
func (b bench) watchExports(ctx context.Context) error {
	config := rest.CopyConfig(b.Leader.Config)
	config.Dial = (&net.Dialer{}).DialContext // A dialer of its own gets it a connection of its own.
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	stream, err := clientset.RESTClient().Get().
		AbsPath("/apis", v1alpha1.GroupVersion.String()).
		Resource("resourceexports").
		Param("watch", "true").
		Param("sendInitialEvents", "false").
		Param("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan)).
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
	go func() {
		interval := v1alpha1.Settings{}.Heartbeat()
		sleep(ctx, rand.N(interval)) // Real members do not heartbeat in step.
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			// A heartbeat that fails shows as a write, when the member's state changes.
			_ = lease.Edit(ctx, func(l *coordinationv1.Lease) { l.Spec.RenewTime = new(metav1.NowMicro()) })
		}, interval)
	}()
	return nil
}

// setOf returns as much of a member's ClusterSet as its exports need.
func setOf(clusterID string) *v1alpha1.ClusterSet {
	return &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: clusterID}}
}
