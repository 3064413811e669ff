package proxy

import (
	"context"
	"crypto/rand"
	"net/netip"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/replicas"
)

const (
	// lookInterval is how soon news reaches the Lease, and so also bounds how often that is written.
	lookInterval = 100 * time.Millisecond
	writeTimeout = 5 * time.Second
	// maxRecent keeps the Lease small.
	maxRecent = 1000
)

// reporter is what a replica remembers from one look to the next.
type reporter struct {
	*Replica
	watch replicas.Watch
	// written is the last Report, without what is no news.
	written   string
	writtenAt time.Time
}

// keepReporting begins only once the replica listens for every Service, since its Lease gets it traffic.
func (r *Replica) keepReporting(ctx context.Context) error {
	if err := r.applyAll(ctx); err != nil {
		return err
	}
	rep := &reporter{Replica: r, watch: replicas.Watch{Self: r.Name, NewIncarnation: rand.Text}}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := rep.look(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot write this replica's Lease")
			time.Sleep(replicas.RenewInterval / 4)
		}
	}, lookInterval)
	return nil
}

// look writes the Lease if there is news, or a renewal is due.
func (r *reporter) look(ctx context.Context) error {
	all, err := r.replicas(ctx)
	if err != nil || r.keyless.Load() {
		return err
	}
	reach := r.plane.Reach()
	ports := r.plane.Ports()
	report := replicas.Report{
		LinkAddress: r.linkAddress().String(),
		Draining:    r.draining.Load(),
		Listening:   replicas.PortsOf(ports.Listening),
		Retired:     replicas.PortsOf(ports.Retired),
		Linked:      reach.Linked,
		Unreached:   reach.Unreached,
		Key:         reach.Key,
		OnOldKey:    reach.OnOldKey,
	}
	report.Incarnation, report.Lost = r.watch.Look(all, reach.Siblings)
	for _, ip := range r.IPs {
		report.IPs = append(report.IPs, ip.String())
	}
	news := report.String()
	if news == r.written && time.Since(r.writtenAt) < replicas.RenewInterval {
		return nil
	}

	report.Recent = replicas.PortsOf(ports.Recent[:min(len(ports.Recent), maxRecent)])
	if err := r.writeLease(ctx, report); err != nil {
		return err
	}
	r.written, r.writtenAt = news, time.Now()
	r.serving.Store(true)
	return nil
}

func (r *Replica) linkAddress() netip.AddrPort {
	if bound := r.plane.Address; !bound.Addr().IsUnspecified() {
		return bound
	}
	return netip.AddrPortFrom(r.IPs[0], r.plane.Address.Port())
}

func (r *Replica) leaseKey() client.ObjectKey {
	return client.ObjectKey{Namespace: r.Namespace, Name: names.ProxyLease(r.Name)}
}

func (r *Replica) writeLease(ctx context.Context, report replicas.Report) error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	if r.ended {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return converge.Renew(ctx, r.direct, r.leaseKey(), func(lease *coordinationv1.Lease) error {
		lease.Labels = labels.Merge(lease.Labels, converge.OwnedBy(v1alpha1.ManagedByProxy))
		if r.PodUID != "" {
			lease.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Pod", Name: r.Name, UID: r.PodUID},
			}
		}
		lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity:       &r.Name,
			LeaseDurationSeconds: new(int32(replicas.LeaseDuration.Seconds())),
			RenewTime:            new(metav1.NowMicro()),
		}
		report.Put(lease)
		return nil
	})
}

// deleteLease is the replica's last write.
func (r *Replica) deleteLease(ctx context.Context) error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.ended = true
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	leases := converge.For[coordinationv1.Lease](converge.NewCluster(r.direct, r.direct), nil)
	_, err := leases.Converge(ctx, r.leaseKey(), converge.Remove)
	return err
}
