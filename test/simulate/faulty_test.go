package simulate

import (
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/names"
)

// faultyMember heartbeats as any member does, and exports Services with another port and an age that it makes up.
type faultyMember struct {
	world  *world
	claims int
}

func newFaultyMember(w *world) *faultyMember {
	f := &faultyMember{world: w}
	w.newProcess().add(func() (time.Duration, error) {
		return settings.Heartbeat(), renew(connection{store: w.leader.store}, faultyID,
			func(lease *coordinationv1.Lease) {
				var wanted []string
				for _, e := range f.exports() {
					wanted = append(wanted, e.Name)
				}
				withdrawal.Confirm(lease, wanted)
			})
	})
	return f
}

func (f *faultyMember) exports() (own []*v1alpha1.ResourceExport) {
	for _, e := range every[*v1alpha1.ResourceExport](f.world.leader.store.objects) {
		if e.Spec.ClusterID == faultyID {
			own = append(own, e)
		}
	}
	return own
}

func (f *faultyMember) claim(name string) {
	key := onLeader(names.ServiceExport(faultyID, inShop(name)))
	if one[*v1alpha1.ResourceExport](f.world.leader.store.objects, key) != nil {
		return
	}
	f.claims++
	ancient := &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{
		UID: types.UID(fmt.Sprint("claim-", f.claims)), CreationTimestamp: metav1.Unix(1, 0),
	}}
	service := newService(name)
	service.Spec.Ports[0].Port++
	set := &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: faultyID}}
	claimed := &v1alpha1.ResourceExport{ObjectMeta: metaOf(key), Spec: export.ServiceSpec(set, ancient, service)}
	f.world.leader.store.put(claimed)
}

// stop deletes its exports, without a withdrawal.
func (f *faultyMember) stop() {
	for _, e := range f.exports() {
		f.world.leader.store.remove(e)
	}
}
