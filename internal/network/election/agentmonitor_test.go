package election

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
)

// cluster plays the agents a and b to a Watch.
type cluster struct {
	AgentMonitor
	now  time.Time
	news int
}

func (c *cluster) say(b AgentReport) {
	lease := &coordinationv1.Lease{}
	lease.Name = b.Node
	if b.Write(lease, c.now); c.Observe(lease, c.now) {
		c.news++
	}
}

// run lets some agents beat for a while.
func (c *cluster) run(d time.Duration, nodes ...string) {
	for end := c.now.Add(d); c.now.Before(end); {
		c.now = c.now.Add(RenewInterval)
		for _, node := range nodes {
			c.say(AgentReport{Node: node})
		}
	}
}

func TestWatch(t *testing.T) {
	for sentence, c := range map[string]struct {
		story  func(*cluster)
		silent bool
	}{
		"four missed beats are forgiven": {story: func(c *cluster) { c.run(4*RenewInterval, "b") }},
		"five are not":                   {story: func(c *cluster) { c.run(5*RenewInterval, "b") }, silent: true},
		"one beat clears an agent":       {story: func(c *cluster) { c.run(time.Minute, "b"); c.run(RenewInterval, "a") }},
		"an outage blames nobody":        {story: func(c *cluster) { c.run(time.Hour); c.run(RenewInterval, "b") }},
		"nor does a slower return":       {story: func(c *cluster) { c.run(time.Hour); c.run(5*time.Second, "b") }},
		"but death during it is found":   {story: func(c *cluster) { c.run(time.Hour); c.run(6*time.Second, "b") }, silent: true},
		"a restart is given its time": {story: func(c *cluster) {
			c.run(RenewInterval, "b")
			c.say(AgentReport{Node: "a", Pausing: true})
			c.run(RestartGrace, "b")
		}},
		"and no more": {story: func(c *cluster) {
			c.run(RenewInterval, "b")
			c.say(AgentReport{Node: "a", Pausing: true})
			c.run(RestartGrace+term, "b")
		}, silent: true},
		"a witness that is gone accuses nobody": {story: func(c *cluster) { c.run(term, "b"); c.Forget("b") }},
		"nor does one that is long silent":      {story: func(c *cluster) { c.run(term, "b"); c.run(memory) }},
		"a deleted Lease may be a slip":         {story: func(c *cluster) { c.Forget("a"); c.run(2*RenewInterval, "b") }},
		"one that stays deleted is death":       {story: func(c *cluster) { c.Forget("a"); c.run(term, "b") }, silent: true},
	} {
		t.Run(sentence, func(t *testing.T) {
			played := &cluster{now: time.Unix(0, 0)}
			played.run(time.Minute, "b", "a")
			c.story(played)
			NewWithT(t).Expect(played.State("a", played.now).Silent).To(Equal(c.silent))
		})
	}
}

func TestOnlyAVerdictIsNews(t *testing.T) {
	g, c := NewWithT(t), &cluster{now: time.Unix(0, 0)}
	c.run(time.Minute, "a", "b")
	c.news = 0
	c.run(time.Minute, "a", "b")
	g.Expect(c.news).To(BeZero())
	c.run(time.Minute, "b")
	g.Expect(c.news).To(Equal(1))
}

func TestAKeyOutlivesItsLeaseOnlyBriefly(t *testing.T) {
	g, c, key := NewWithT(t), &cluster{now: time.Unix(0, 0)}, strings.Repeat("k", 43)+"="
	c.say(AgentReport{Node: "a", PublicKey: key})
	c.Forget("a")
	c.run(term)
	g.Expect(c.State("a", c.now).PublicKey).To(Equal(key))
	c.run(RenewInterval)
	g.Expect(c.State("a", c.now).PublicKey).To(BeEmpty())
}

func TestRoundTripsSurviveTheLease(t *testing.T) {
	trips, lease := map[string]time.Duration{"east": 1230 * time.Microsecond, "north": 40 * time.Microsecond}, &coordinationv1.Lease{}
	AgentReport{RoundTrips: trips}.Write(lease, time.Now())
	NewWithT(t).Expect(RoundTrips(lease)).To(Equal(trips))
}
