package election

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
)

// cluster shows the Leases of the agents a and b to an AgentMonitor.
type cluster struct {
	*AgentMonitor
	now     time.Time
	changes int
}

func newCluster() *cluster { return &cluster{AgentMonitor: NewAgentMonitor(), now: time.Unix(0, 0)} }

func (c *cluster) renew(report AgentReport) {
	lease := &coordinationv1.Lease{}
	lease.Name = report.Node
	report.Write(lease, c.now)
	if c.Observe(lease, c.now) {
		c.changes++
	}
}

// run lets some agents renew their Leases for a while.
func (c *cluster) run(d time.Duration, nodes ...string) {
	for end := c.now.Add(d); c.now.Before(end); {
		c.now = c.now.Add(RenewInterval)
		for _, node := range nodes {
			c.renew(AgentReport{Candidate: true, Node: node})
		}
	}
}

func TestWhenAnAgentIsSilent(t *testing.T) {
	for sentence, c := range map[string]struct {
		events func(*cluster)
		silent bool
	}{
		"four missed renewals are tolerated": {events: func(c *cluster) {
			c.run(4*RenewInterval, "b")
		}},
		"five missed renewals are not": {silent: true, events: func(c *cluster) {
			c.run(5*RenewInterval, "b")
		}},
		"a burst of renewals makes nobody silent": {events: func(c *cluster) {
			for range 100 {
				c.now = c.now.Add(RenewInterval / 100)
				c.renew(AgentReport{Candidate: true, Node: "b"})
			}
		}},
		"one renewal clears an agent": {events: func(c *cluster) {
			c.run(time.Minute, "b")
			c.run(RenewInterval, "a")
		}},
		"an outage makes nobody silent": {events: func(c *cluster) {
			c.run(time.Hour)
			c.run(RenewInterval, "b")
		}},
		"an agent may return from an outage later than another": {events: func(c *cluster) {
			c.run(time.Hour)
			c.run(5*time.Second, "b")
		}},
		"an agent that died during an outage is found": {silent: true, events: func(c *cluster) {
			c.run(time.Hour)
			c.run(6*time.Second, "b")
		}},
		"a restart is given its grace": {events: func(c *cluster) {
			c.run(RenewInterval, "b")
			c.renew(AgentReport{Candidate: true, Node: "a", Restarting: true})
			c.run(RestartGrace, "b")
		}},
		"a restart is given no more than its grace": {silent: true, events: func(c *cluster) {
			c.run(RenewInterval, "b")
			c.renew(AgentReport{Candidate: true, Node: "a", Restarting: true})
			c.run(RestartGrace+leaseDuration, "b")
		}},
		"the renewals of a deleted Lease count against nobody": {events: func(c *cluster) {
			c.run(leaseDuration, "b")
			c.ObserveDeletion("b")
		}},
		"old renewals count against nobody": {events: func(c *cluster) {
			c.run(leaseDuration, "b")
			c.run(renewalMaxAge)
		}},
		"a Lease may be deleted by mistake": {events: func(c *cluster) {
			c.ObserveDeletion("a")
			c.run(2*RenewInterval, "b")
		}},
		"a Lease that stays deleted is a dead agent": {silent: true, events: func(c *cluster) {
			c.ObserveDeletion("a")
			c.run(leaseDuration, "b")
		}},
	} {
		t.Run(sentence, func(t *testing.T) {
			played := newCluster()
			played.run(time.Minute, "b", "a")
			c.events(played)
			NewWithT(t).Expect(played.State("a", played.now).Silent).To(Equal(c.silent))
		})
	}
}

func TestOnlyAChangeOfStateIsReported(t *testing.T) {
	g := NewWithT(t)
	c := newCluster()
	c.run(time.Minute, "a", "b")
	c.changes = 0
	c.run(time.Minute, "a", "b")
	g.Expect(c.changes).To(BeZero())
	c.run(time.Minute, "b")
	g.Expect(c.changes).To(Equal(1))
}

func TestAKeyOutlivesItsLeaseOnlyBriefly(t *testing.T) {
	g := NewWithT(t)
	c := newCluster()
	key := strings.Repeat("k", 43) + "="
	c.renew(AgentReport{Candidate: true, Node: "a", PublicKey: key})
	c.ObserveDeletion("a")
	c.run(leaseDuration)
	g.Expect(c.State("a", c.now).PublicKey).To(Equal(key))
	c.run(RenewInterval)
	g.Expect(c.State("a", c.now).PublicKey).To(BeEmpty())
}

func TestRoundTripsAreReadBackFromTheLease(t *testing.T) {
	trips := map[string]time.Duration{"east": 1230 * time.Microsecond, "north": 40 * time.Microsecond}
	lease := &coordinationv1.Lease{}
	AgentReport{Candidate: true, RoundTrips: trips}.Write(lease, time.Now())
	NewWithT(t).Expect(RoundTrips(lease)).To(Equal(trips))
}
