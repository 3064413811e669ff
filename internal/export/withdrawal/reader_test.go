package withdrawal

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

// settings are the defaults.
var settings v1alpha1.Settings

type countingWaiter struct{ enqueued int }

func (w *countingWaiter) Enqueue() { w.enqueued++ }

// poller is a Reader, the Lease of the owner east, and the time between them.
type poller struct {
	Judge
	waiter *countingWaiter
	clock  *clocktesting.FakeClock
	lease  coordinationv1.Lease
}

func newPoller(initialList ...*v1alpha1.ResourceExport) *poller {
	p := &poller{waiter: &countingWaiter{}, clock: clocktesting.NewFakeClock(time.Now())}
	east := metav1.ObjectMeta{Name: "east", UID: "east"}
	p.lease = coordinationv1.Lease{ObjectMeta: east, Spec: coordinationv1.LeaseSpec{HolderIdentity: new("east")}}
	p.Reader = NewReader(p.clock, initialList, []*v1alpha1.MemberCluster{{ObjectMeta: east}})
	p.Waiter = p.waiter
	return p
}

// confirm is a heartbeat of east's.
func (p *poller) confirm(wanted ...string) {
	p.lease.Spec.RenewTime = new(metav1.NewMicroTime(p.clock.Now()))
	Confirm(&p.lease, wanted)
}

// poll is one round of the polling loop. It reports whether the Leases were read.
func (p *poller) poll() bool {
	p.clock.Step(settings.Heartbeat() / 3)
	needed := p.Reader.BeforePoll()
	if needed {
		p.Reader.AfterPoll([]coordinationv1.Lease{*p.lease.DeepCopy()}, settings)
	}
	return needed
}

// confirmations has the reader see a baseline, and then n confirmations. It runs judge before each poll.
func (p *poller) confirmations(n int, judge func() Verdict, wanted ...string) {
	judge()
	p.poll()
	for range n {
		p.confirm(wanted...)
		judge()
		p.poll()
	}
}

func (p *poller) judging(export *v1alpha1.ResourceExport) func() Verdict {
	return func() Verdict { return p.Export("east", gatewayName, Facts{Export: export, Listed: true}) }
}

var gatewayName = names.ClusterInfoExport("east")

func gatewayExport() *v1alpha1.ResourceExport {
	return &v1alpha1.ResourceExport{
		ObjectMeta: metav1.ObjectMeta{Name: gatewayName, UID: "export", Generation: 1},
		Spec: v1alpha1.ResourceExportSpec{
			Kind:        v1alpha1.KindClusterInfo,
			ClusterID:   "east",
			ClusterInfo: &v1alpha1.ClusterInfo{Gateways: []v1alpha1.Gateway{{GatewayIP: "192.0.2.1"}}},
		},
	}
}

func withdrawnExport() *v1alpha1.ResourceExport {
	return Withdraw(gatewayExport(), time.Hour, time.Now())
}

func TestAVanishedExportIsDroppedAtTheSecondRosterThatLacksIt(t *testing.T) {
	for confirmations, verdict := range []Verdict{Retain, Retain, Drop} {
		p := newPoller()
		p.confirmations(confirmations, p.judging(nil))
		NewWithT(t).Expect(p.judging(nil)()).To(Equal(verdict), "after %d", confirmations)
	}
}

func TestAVanishedExportIsRetainedWhileItsOwnerWantsIt(t *testing.T) {
	p := newPoller()
	p.confirmations(5, p.judging(nil), gatewayName)
	NewWithT(t).Expect(p.judging(nil)()).To(Equal(Retain))
}

func TestConfirmationsFromBeforeAnExportVanishedDoNotCount(t *testing.T) {
	g, p := NewWithT(t), newPoller()
	p.confirmations(2, p.judging(nil))
	g.Expect(p.judging(gatewayExport())()).To(Equal(Use))

	p.confirm()
	p.confirm()
	p.confirmations(0, p.judging(nil))
	g.Expect(p.judging(nil)()).To(Equal(Retain))
}

func TestAVanishedExportOutlastsItsOwnersSilence(t *testing.T) {
	p := newPoller()
	for range 30 {
		p.confirmations(0, p.judging(nil))
	}
	g := NewWithT(t)
	g.Expect(p.Liveness("east").Silent(settings)).To(BeTrue())
	g.Expect(p.judging(nil)()).To(Equal(Retain))
}

func TestAWithdrawalCountsAtOnceUnlessItIsFromTheInitialList(t *testing.T) {
	g := NewWithT(t)
	g.Expect(newPoller().judging(withdrawnExport())()).To(Equal(Drop))

	listed := withdrawnExport()
	p := newPoller(listed)
	g.Expect(p.judging(listed)()).To(Equal(Retain))
	p.confirmations(2, p.judging(listed), gatewayName)
	g.Expect(p.judging(listed)()).To(Equal(Retain), "its owner wants it, so the list was of a backup")
	p.confirmations(1, p.judging(listed))
	g.Expect(p.judging(listed)()).To(Equal(Drop))
}

func TestAWithdrawalFromTheInitialListIsBelievedAfterALeaseOfSilence(t *testing.T) {
	listed := withdrawnExport()
	p := newPoller(listed)
	started := p.clock.Now()
	for p.judging(listed)() == Retain && p.clock.Since(started) < 3*settings.Lease() {
		p.poll()
	}
	NewWithT(t).Expect(p.clock.Since(started)).To(And(
		BeNumerically(">=", settings.Lease()),
		BeNumerically("<=", settings.Lease()+settings.Heartbeat()),
	))
}

func TestAGapInThePollsIsNotTheOwnersSilence(t *testing.T) {
	g, p := NewWithT(t), newPoller()
	p.poll()
	p.clock.Step(10 * settings.Lease())
	p.poll()
	g.Expect(p.Liveness("east").Silent(settings)).To(BeFalse())
}

func TestLeasesArePolledOnlyWhileSomethingWaits(t *testing.T) {
	g, p := NewWithT(t), newPoller()
	p.confirmations(2, p.judging(gatewayExport()), gatewayName)
	g.Expect(p.poll()).To(BeFalse())

	g.Expect(p.judging(nil)()).To(Equal(Retain))
	g.Expect(p.poll()).To(BeTrue())
}

func TestAWaiterIsEnqueuedOnceAndOnlyForNews(t *testing.T) {
	g, p := NewWithT(t), newPoller()
	p.confirmations(0, p.judging(nil))
	p.poll()
	g.Expect(p.waiter.enqueued).To(BeZero())

	for range 2 {
		p.confirm()
		p.poll()
		g.Expect(p.waiter.enqueued).To(Equal(1))
	}
}

func TestAnAbsenceThatNobodyAsksAboutIsForgotten(t *testing.T) {
	g, p := NewWithT(t), newPoller()
	p.judging(nil)()
	for range 2*reminderPolls + 1 {
		g.Expect(p.Reader.owners["east"].absences).To(HaveLen(1))
		p.Liveness("east") // It keeps the polls going.
		p.poll()
	}
	g.Expect(p.Reader.owners["east"].absences).To(BeEmpty())
}

func TestNothingIsDroppedWithoutAConnection(t *testing.T) {
	NewWithT(t).Expect(Judge{}.Export("east", gatewayName, Facts{})).To(Equal(Retain))
}

func TestACopyFromTheInitialListStaysUnconfirmedThroughAnOutage(t *testing.T) {
	g, listed := NewWithT(t), gatewayExport()
	p := newPoller(listed)
	var copies UnconfirmedCopies
	key := types.NamespacedName{Name: "copy"}
	g.Expect(copies.Check(p.Judge, key, listed, true)).To(BeTrue())
	g.Expect(copies.Check(Judge{}, key, nil, false)).To(BeTrue())

	p.confirmations(2, p.judging(listed), gatewayName)
	g.Expect(copies.Check(p.Judge, key, listed, false)).To(BeFalse())
	g.Expect(copies.Check(Judge{}, key, nil, false)).To(BeFalse())
}
