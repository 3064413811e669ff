package plan

import (
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// leaderAway returns west's facts about a Service of which it has one slice of east's and one of north's.
// North's has the traffic.
func leaderAway() *Facts {
	f := &Facts{
		Set:         &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{ClusterID: "west"}},
		Allowed:     true,
		Published:   withdrawal.Published{Key: types.NamespacedName{Namespace: "shop", Name: "cart"}},
		Unconfirmed: &withdrawal.UnconfirmedCopies{},
		Import:      &mcs.ServiceImport{},
		Recorded:    &serviceimport.Agreement{Service: v1alpha1.ServiceInfo{Type: mcs.ClusterSetIP, Prefer: "north,*"}},
	}
	f.Set.Status.LeaderUID = "leader"
	for id, address := range map[string]string{"east": "10.1.0.1", "north": "10.3.0.1"} {
		f.Recorded.Clusters = append(f.Recorded.Clusters, v1alpha1.Contributor{ClusterID: id})
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Name: id, Labels: serviceimport.OwnerLabels("cart")},
			Ports:      []discoveryv1.EndpointPort{{Name: new("http"), Protocol: new(corev1.ProtocolTCP)}},
			Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{address}}},
		}
		meta := serviceimport.SliceMeta{Service: "cart", ClusterID: id, Shard: id}
		meta.AttachedTo, meta.Access = "cart-clusterset", routing.Access{Named: true, Routed: true}
		if id == "east" {
			meta.AttachedTo, meta.Headless, meta.Closed = "", true, true
			meta.Access = routing.Access{Named: true, Reason: routing.NotPreferred}
		}
		meta.Put(slice)
		f.Copies = append(f.Copies, slice)
	}
	f.Set.Status.Peers = []v1alpha1.Peer{
		{ClusterID: "east", State: v1alpha1.MemberReady},
		{ClusterID: "north", State: v1alpha1.MemberReady},
	}
	return f
}

// after returns a slice as the planned write leaves it.
func after(planned Slices, w export.Write) *discoveryv1.EndpointSlice {
	slice := planned.ByName[w.Name]
	return slice.Apply(w, slice.Existing.DeepCopy())
}

// inOrder returns the planned writes that are made, in their order.
func inOrder(planned Slices) (made []export.Write) {
	export.WriteInOrder(planned.Writes, func(w export.Write) (string, error) {
		made = append(made, w) // No two of these tests' writes are made side by side.
		return "", nil
	})
	return made
}

func TestNothingChangesWhileTheLeaderIsAway(t *testing.T) {
	g, f := NewWithT(t), leaderAway()
	p := Decide(f)
	g.Expect(p.Agreement).To(Equal(f.Recorded))

	planned := p.Slices(Decide(f).Slots(f.Copies), nil)
	g.Expect(planned.Writes).To(BeEmpty())
	g.Expect(planned.Retained).To(Equal(2))
}

func TestTrafficIsAddedBeforeItIsTakenAway(t *testing.T) {
	g, f := NewWithT(t), leaderAway()
	f.Set.Status.Peers[1].Drained = true

	planned := Decide(f).Slices(Decide(f).Slots(f.Copies), nil)
	planned.Writes = inOrder(planned)
	g.Expect(planned.Writes).To(HaveExactElements(HaveField("Name", "east"), HaveField("Name", "north")))
	g.Expect(serviceimport.MetaOf(after(planned, planned.Writes[0])).Access).
		To(Equal(routing.Access{Named: true, Routed: true}))
	g.Expect(serviceimport.MetaOf(after(planned, planned.Writes[1])).Access).
		To(Equal(routing.Access{Named: true, Reason: routing.Drained}))
}

func TestASliceLosesItsPortsBeforeItsLabelAndGetsThemBackWithoutTheLeader(t *testing.T) {
	g, f := NewWithT(t), leaderAway()
	step := func(justClosed bool) *discoveryv1.EndpointSlice {
		slots := Decide(f).Slots(f.Copies)
		slots["north"].JustClosed = justClosed
		planned := Decide(f).Slices(slots, nil)
		for _, w := range planned.Writes {
			planned.ByName[w.Name].Apply(w, planned.ByName[w.Name].Existing)
		}
		return slots["north"].Existing
	}
	attached := HaveField("Labels", HaveKeyWithValue(discoveryv1.LabelServiceName, "cart-clusterset"))
	closed := HaveField("Ports", BeEmpty())

	f.Set.Status.Peers[1].Drained = true
	g.Expect(step(false)).To(And(closed, attached))
	g.Expect(step(true)).To(And(closed, attached))
	g.Expect(step(false)).To(And(closed, Not(attached), HaveField("Endpoints", HaveLen(1))))

	f.Set.Status.Peers[1].Drained = false
	g.Expect(step(false)).To(And(attached, HaveField("Ports", ConsistOf(HaveField("Name", new("http"))))))
}

func TestASliceThatCannotBeWrittenTakesNoTraffic(t *testing.T) {
	g, f := NewWithT(t), leaderAway()
	f.Set.Status.Peers[1].Drained = true
	slots := Decide(f).Slots(f.Copies)
	slots["east"].Unwritable = true

	planned := Decide(f).Slices(slots, nil)
	planned.Writes = inOrder(planned)
	g.Expect(planned.Writes).To(HaveExactElements(HaveField("Name", "north")))
	g.Expect(serviceimport.MetaOf(after(planned, planned.Writes[0])).LastResort()).To(BeTrue())
}

func TestAPeerThatHasLeftIsDroppedWithoutTheLeader(t *testing.T) {
	g, f := NewWithT(t), leaderAway()
	f.Set.Status.Peers[0].State = v1alpha1.MemberLeft

	p := Decide(f)
	g.Expect(p.Agreement.Clusters).To(HaveExactElements(HaveField("ClusterID", "north")))
	planned := p.Slices(Decide(f).Slots(f.Copies), nil)
	g.Expect(planned.Writes).To(HaveExactElements(HaveField("Name", "east")))
	g.Expect(after(planned, planned.Writes[0])).To(BeNil())
}

func TestALostAgreementProvesNothingWhileTheLeaderIsAway(t *testing.T) {
	g, f := NewWithT(t), leaderAway()
	f.Recorded = nil

	p := Decide(f)
	g.Expect(p.Undecided).To(BeTrue())
	g.Expect(p.Slices(Decide(f).Slots(f.Copies), nil).Writes).To(BeEmpty())
}

func TestAnEndpointStaysUntilTheSliceThatItMovedToIsConfirmed(t *testing.T) {
	const moved = "10.1.0.1"
	g, f := NewWithT(t), withProxy(mcs.ClusterSetIP, corev1.IPv4Protocol)
	template := f.exports("east")
	f.Ways["east"] = routing.Way{}
	publish := func(slice string, source types.UID, addresses ...string) *v1alpha1.ResourceExport {
		shard := &v1alpha1.ResourceExport{Spec: v1alpha1.ResourceExportSpec{
			Kind: v1alpha1.KindEndpoints, ClusterID: "east", SourceUID: source, Endpoints: template.DeepCopy(),
			ServiceName: v1alpha1.ServiceName{Namespace: cart.Namespace, Name: cart.Name},
		}}
		shard.Name, shard.UID = names.Shard("east", cart, slice, template.AddressType), source
		shard.Spec.Endpoints.Slice = slice
		shard.Spec.Endpoints.Groups = []v1alpha1.EndpointGroup{{EndpointState: ready, Addresses: addresses}}
		f.Published.Shards[shard.Name] = shard
		return shard
	}
	reconcile := func() (addresses []string) {
		p := Decide(f)
		planned := p.Slices(p.Slots(f.Copies), nil)
		export.WriteInOrder(planned.Writes, func(w export.Write) (string, error) {
			slice := planned.ByName[w.Name]
			slice.Existing = slice.Apply(w, slice.Existing)
			slice.Existing.Name = w.Name
			return "", nil
		})
		f.Copies = nil
		for _, slice := range planned.ByName {
			f.Copies = append(f.Copies, slice.Existing)
			for _, e := range slice.Existing.Endpoints {
				addresses = append(addresses, e.Addresses...)
			}
		}
		return addresses
	}
	clear(f.Published.Shards)
	publish("a", "a", moved, "10.1.0.2")
	publish("b", "b", "10.1.0.3")
	g.Expect(reconcile()).To(HaveLen(3))

	// While we were away, b was made anew. That could also be a backup's b.
	listed := []*v1alpha1.ResourceExport{publish("a", "a", "10.1.0.4"), publish("b", "new", moved)}
	f.Judge = withdrawal.Judge{Reader: withdrawal.NewReader(clock.RealClock{}, listed, nil)}
	g.Expect(reconcile()).To(ConsistOf(moved, "10.1.0.3", "10.1.0.4"))

	// This b is a backup's for certain, so the endpoint has not moved there. It is dead.
	publish("b", "b", moved).Spec.SourceGeneration = -1
	f.Judge.Reader = withdrawal.NewReader(clock.RealClock{}, slices.Collect(maps.Values(f.Published.Shards)), nil)
	g.Expect(reconcile()).To(ConsistOf("10.1.0.3", "10.1.0.4"))
}
