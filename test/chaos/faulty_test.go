//go:build slow

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/kube"
)

const (
	faultyID = "south"
	// faultyRange is its own Pod CIDR, and faultyService one that only it exports.
	faultyRange   = "10.200.0.0/16"
	faultyService = "junk"
)

// faulty is a member with no cluster behind it. It heartbeats, and writes whatever its account may.
type faulty struct {
	client client.Client
	stop   context.CancelFunc
	// shared is the Service that it exports beside other members, who were first.
	shared string
}

// admitFaulty adds the faulty member for one round, unless no Service is exported.
func (r *run) admitFaulty(ctx context.Context) error {
	unexported := func(s string) bool { return r.model.exporters(s) == nil }
	exported := slices.DeleteFunc(slices.Clone(serviceNames), unexported)
	if len(exported) == 0 {
		return nil
	}
	file, err := r.Leader.Admin().CreateToken(ctx, admin.Invitation{
		ClusterID: faultyID, Server: r.Leader.Config.Host, CA: string(r.Leader.Config.CAData), TTL: time.Hour,
	})
	if err != nil {
		return err
	}
	config := rest.AnonymousClientConfig(r.Leader.Config)
	config.BearerToken, config.Timeout, config.WarningHandler = file.Token, lease, rest.NoWarnings{}
	f := &faulty{shared: pick(r, exported)}
	f.client, err = client.New(config, client.Options{Scheme: kube.Scheme, Mapper: r.Leader.Client.RESTMapper()})
	if err != nil {
		return err
	}
	if err := within(ctx, f.heartbeat); err != nil {
		return err
	}

	ctx, f.stop = context.WithCancel(ctx)
	// A heartbeat fails while the leader is down.
	go wait.UntilWithContext(ctx, func(ctx context.Context) { _ = f.heartbeat(ctx) }, lease/3)
	r.intend(func() { r.faulty, r.window.contested = f, f.shared }, "admit %s, which shares %s", faultyID, f.shared)
	return nil
}

func (f *faulty) heartbeat(ctx context.Context) error {
	return f.put(ctx, &coordinationv1.Lease{
		ObjectMeta: faultyMeta(faultyID),
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(faultyID), RenewTime: new(metav1.NowMicro())},
	})
}

func faultyMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: v1alpha1.DefaultLeaderNamespace,
		Name:      name,
		Labels:    map[string]string{v1alpha1.LabelClusterID: faultyID},
	}
}

// put creates or replaces an object.
func (f *faulty) put(ctx context.Context, obj client.Object) error {
	existing := obj.DeepCopyObject().(client.Object)
	if f.client.Get(ctx, client.ObjectKeyFromObject(obj), existing) != nil {
		return f.client.Create(ctx, obj)
	}
	obj.SetResourceVersion(existing.GetResourceVersion())
	return f.client.Update(ctx, obj)
}

// misbehave makes some of the faulty member's writes. The leader is free to refuse them.
func (r *run) misbehave(ctx context.Context) error {
	if r.faulty == nil || !r.answers(r.Leader) {
		return errImpossible
	}
	for range 3 {
		obj, what := r.generate()
		r.notef("%s writes %s: %s", faultyID, obj.GetName(), what)
		if err := r.faulty.put(ctx, obj); err != nil {
			r.notef("  which is refused: %.100s", err)
		}
	}
	return nil
}

// dismissFaulty checks that the others have all that they should beside the faulty member, and then removes it.
func (r *run) dismissFaulty(ctx context.Context) error {
	if r.faulty == nil {
		return nil
	}
	if err := within(ctx, func(ctx context.Context) error {
		return errors.Join(r.readOrder(ctx), r.membersDiffer(ctx), r.consulDiffers(ctx))
	}); err != nil {
		return fmt.Errorf("oracle 5: %w", err)
	}
	r.faulty.stop()
	r.intend(func() { r.faulty = nil }, "remove the member %s", faultyID)
	return r.removeMember(ctx, faultyID)
}

// mayAffect reports whether a fact may rightly depend on the faulty member, which is nil if there is none.
func (f *faulty) mayAffect(fact string) bool {
	return f != nil && slices.ContainsFunc([]string{faultyID, faultyService, f.shared},
		func(word string) bool { return strings.Contains(fact, word) })
}

// checkBesideFaulty is what oracle 5 adds to oracles 1 and 3. It is called with the lock held.
func (r *run) checkBesideFaulty(importer string) {
	m := r.mirrors[importer]
	violatef := func(format string, args ...any) {
		r.violate(fmt.Errorf("oracle 5: in %s, %s", importer, fmt.Sprintf(format, args...)))
	}
	for _, slice := range m.slices {
		if slice.Labels[mcs.LabelSourceCluster] != faultyID {
			continue
		}
		for _, address := range endpointsIn(slice) {
			if slices.Contains(r.othersAddresses(importer), address) {
				violatef("%s has the endpoint %s, which is another's", faultyID, address)
			}
		}
	}
	for _, peer := range m.peers {
		if peer.Name != faultyID && !slices.Equal(peer.Spec.PodCIDRs, r.claimedBy(peer.Name)) {
			violatef("%s has the Pod CIDRs %s", peer.Name, peer.Spec.PodCIDRs)
		}
	}
	for _, imported := range m.imports {
		if _, steered := imported.Labels[steeringLabel]; steered {
			violatef("%s has the label %s", imported.Name, steeringLabel)
		}
		decides := len(imported.Status.Clusters) > 0 && imported.Status.Clusters[0].Cluster == faultyID
		if decides && imported.Name != faultyService && r.window.mustImport(place{importer, imported.Name}) {
			violatef("%s has become the oldest exporter of %s", faultyID, imported.Name)
		}
	}
}

// claimedBy returns a member's Pod CIDRs. One that offers only the Proxy path claims none.
func (r *run) claimedBy(id string) []string {
	if r.proxied {
		return nil
	}
	return []string{r.Cluster(id).PodCIDR()}
}

// othersAddresses are those that the generator takes from others, and that importer must know not to be south's.
func (r *run) othersAddresses(importer string) []string {
	addresses := []string{r.Cluster(importer).Node(1).Status.Addresses[0].Address}
	for _, id := range memberIDs {
		if !r.window.outside[id] {
			addresses = append(addresses, r.Cluster(id).PodIP(unusedPod))
		}
	}
	return addresses
}
