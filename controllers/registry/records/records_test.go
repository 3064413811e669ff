package records

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
)

// timeline probes an API server on a clock of its own.
type timeline struct {
	*outages
	now time.Time
}

func newTimeline() *timeline {
	start := time.Unix(0, 0)
	l := &timeline{newOutages(start), start}
	l.run(time.Minute, true)
	return l
}

func (l *timeline) run(d time.Duration, answered bool) {
	for end := l.now.Add(d); l.now.Before(end); {
		l.now = l.now.Add(probeInterval)
		l.probed(l.now, l.now, answered)
	}
}

// untilPassed returns how long an overdue record is kept from now on.
func (l *timeline) untilPassed(ttl time.Duration) time.Duration {
	start := l.now
	for !l.passed(time.Unix(0, 0), ttl) {
		l.run(probeInterval, true)
	}
	return l.now.Sub(start)
}

func TestAnOutageIsRepaid(t *testing.T) {
	for sentence, c := range map[string]struct{ outage, ttl, want time.Duration }{
		"without one nothing is owed":      {0, time.Minute, 0},
		"a hiccup earns the least grace":   {time.Second, time.Hour, Grace},
		"an outage earns its own length":   {20 * time.Second, time.Hour, 20 * time.Second},
		"but no more than the TTL":         {10 * time.Minute, 30 * time.Second, 30 * time.Second},
		"and no less than the least grace": {10 * time.Minute, 2 * time.Second, Grace},
	} {
		t.Run(sentence, func(t *testing.T) {
			l := newTimeline()
			l.run(c.outage, false)
			NewWithT(t).Expect(l.untilPassed(c.ttl)).To(And(
				BeNumerically(">=", c.want),
				BeNumerically("<=", c.want+Grace),
			))
		})
	}
}

func TestNothingExpiresWhileRenewalsKeepFailing(t *testing.T) {
	g, l := NewWithT(t), newTimeline()
	for range 100 {
		l.note(l.now)
		l.run(Grace/2, true)
		g.Expect(l.passed(time.Unix(0, 0), 30*time.Second)).To(BeFalse())
	}
	g.Expect(l.untilPassed(30 * time.Second)).To(BeNumerically("<=", Grace))
}

func TestTheWritersClockDoesNotMatter(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		d := deadlines{byKey: map[client.ObjectKey]deadline{}}
		e := &v1alpha1.LeasedEndpoint{
			ObjectMeta: metav1.ObjectMeta{UID: "a", Generation: 1},
			Spec:       v1alpha1.LeasedEndpointSpec{TTLSeconds: 30, ExpiresAt: metav1.NewTime(now.Add(skew))},
		}
		d.observe(client.ObjectKey{}, e, now)
		d.observe(client.ObjectKey{}, e, now.Add(20*time.Second))
		g.Expect(d.of(e, now)).To(BeTemporally("~", now.Add(30*time.Second), time.Second))
		e.Generation++
		d.observe(client.ObjectKey{}, e, now.Add(20*time.Second))
		g.Expect(d.of(e, now)).To(BeTemporally("~", now.Add(50*time.Second), time.Second))
	}
}

func TestATrialMovesTheDeadline(t *testing.T) {
	const ttl = 30 * time.Second
	for sentence, c := range map[string]struct {
		passed      bool
		ended, want time.Duration
	}{
		"one that passes in time changes nothing":     {true, 20 * time.Second, ttl},
		"one that passes late leaves the last chance": {true, time.Minute, time.Minute + ttl/3},
		"one that is refused starts the count anew":   {false, 20 * time.Second, 20*time.Second + ttl},
	} {
		t.Run(sentence, func(t *testing.T) {
			g, start := NewWithT(t), time.Now()
			d := deadlines{byKey: map[client.ObjectKey]deadline{}}
			e := &v1alpha1.LeasedEndpoint{
				ObjectMeta: metav1.ObjectMeta{UID: "a", Generation: 1},
				Spec:       v1alpha1.LeasedEndpointSpec{TTLSeconds: 30},
			}
			d.observe(client.ObjectKey{}, e, start)
			g.Expect(d.beginTrial(e)).To(BeTrue())
			g.Expect(d.beginTrial(e)).To(BeFalse(), "one is running")
			d.endTrial(e, c.passed, start.Add(c.ended))
			g.Expect(d.of(e, start)).To(BeTemporally("==", start.Add(c.want)))
			g.Expect(d.passedTrial(e)).To(Equal(c.passed))
			g.Expect(d.beginTrial(e)).To(Equal(!c.passed))
		})
	}
}

// silentFor returns a reaper that has had no outage, and a record that it last saw renewed so long ago.
func silentFor(silence time.Duration, reaper Reaper) (*Store, *v1alpha1.LeasedEndpoint) {
	s := &Store{
		reaper:    reaper,
		deadlines: deadlines{byKey: map[client.ObjectKey]deadline{}},
		outages:   &outages{checkedAt: time.Now()},
	}
	e := &v1alpha1.LeasedEndpoint{
		ObjectMeta: metav1.ObjectMeta{Name: "silent", UID: "silent", Generation: 1},
		Spec:       v1alpha1.LeasedEndpointSpec{TTLSeconds: 30},
	}
	s.deadlines.observe(client.ObjectKeyFromObject(e), e, time.Now().Add(-silence))
	return s, e
}

func TestTheControllerLeavesRecordsToAReplicaThatRuns(t *testing.T) {
	g := NewWithT(t)
	s, silent := silentFor(time.Hour, Controller)
	other := silent.DeepCopy()
	other.Name, other.UID = "other", "other"
	s.deadlines.observe(client.ObjectKeyFromObject(other), other, time.Now().Add(-time.Hour))

	other.Generation++
	s.deadlines.observe(client.ObjectKeyFromObject(other), other, time.Now().Add(-OrphanAfter-time.Minute))
	g.Expect(s.Live(silent)).To(BeFalse())

	other.Generation++
	s.deadlines.observe(client.ObjectKeyFromObject(other), other, time.Now().Add(-OrphanAfter+time.Minute))
	g.Expect(s.Live(silent)).To(BeTrue())
}

func TestRefusalsKeepARecordForALimitedTime(t *testing.T) {
	g := NewWithT(t)
	s, refused := silentFor(OrphanAfter+20*time.Second, Registry)
	s.Heard(client.ObjectKeyFromObject(refused))
	g.Expect(s.Live(refused)).To(BeTrue())
	g.Expect(s.NextCheck(refused)).To(BeNumerically("<=", 10*time.Second), "it is looked at again by then")

	s, refused = silentFor(OrphanAfter+time.Minute, Registry)
	s.Heard(client.ObjectKeyFromObject(refused))
	g.Expect(s.Live(refused)).To(BeFalse())
	s.NoteOutage()
	g.Expect(s.Live(refused)).To(BeTrue(), "an overload has no limit")
}
