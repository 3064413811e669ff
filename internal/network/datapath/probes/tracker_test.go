package probes

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/election"
)

var (
	eastA, eastB = netip.MustParseAddrPort("192.0.2.1:4871"), netip.MustParseAddrPort("192.0.2.2:4871")
	fromA, fromB = candidateAt(eastA), candidateAt(eastB)
)

func tunnelTo(endpoint netip.AddrPort) datapath.Probe {
	return datapath.Probe{Kind: datapath.ProbeTunnel, Name: "east", Endpoint: endpoint}
}

func candidateAt(endpoint netip.AddrPort) datapath.Probe {
	return datapath.Probe{Kind: datapath.ProbeCandidate, Name: "east", To: endpoint.Addr(), Endpoint: endpoint}
}

func nodeAs(kind datapath.ProbeKind) datapath.Probe {
	return datapath.Probe{Kind: kind, Name: "node", MAC: datapath.MAC{1}}
}

func tracking(probes ...datapath.Probe) *Tracker {
	t := &Tracker{}
	t.Set(probes)
	return t
}

func always() bool { return true }
func never() bool  { return false }

// run sends the probes for a while, and returns how many.
func (t *Tracker) run(d time.Duration, isAnswered func() bool) (sent int) {
	for range d / Tick {
		for _, probe := range t.Due() {
			sent++
			if isAnswered() {
				t.Answer(probe.Key(), time.Millisecond)
			}
		}
		t.Tick()
	}
	return sent
}

// until returns how long no probe is answered before something holds.
func (t *Tracker) until(holds func() bool) (waited time.Duration) {
	for ; !holds() && waited < time.Minute; waited += Tick {
		t.run(Tick, never)
	}
	return waited
}

func (t *Tracker) ofNode() election.Answer { return t.Reach()[election.NodeTarget("node")] }

func TestADeadPeerIsLostInTimeToWithholdIt(t *testing.T) {
	tracker := tracking(tunnelTo(eastA))
	tracker.run(time.Minute, always)
	NewWithT(t).Expect(tracker.until(func() bool { return tracker.Tunnel("east").Lost })).To(Equal(11 * Tick))
}

func TestNothingIsLostInTenMinutesOfFivePercentLoss(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		bothWaysPass := func() bool { return random.Float64() < 0.95*0.95 }
		tracker := tracking(tunnelTo(eastA), nodeAs(datapath.ProbeStandby))
		for range 10 * time.Minute / Tick {
			tracker.run(Tick, bothWaysPass)
			if tracker.Tunnel("east").Lost || tracker.Node("node").Lost {
				t.Fatalf("with seed %d something is lost after %v", seed, tracker.now)
			}
		}
	}
}

func TestTheGatewayNoticesABrokenLinkWellBeforeItsStandbyLosesIt(t *testing.T) {
	g := NewWithT(t)
	gateway, standby := tracking(nodeAs(datapath.ProbeStandby)), tracking(nodeAs(datapath.ProbeGateway))
	gateway.run(time.Minute, always)
	standby.run(time.Minute, always)
	g.Expect(gateway.until(func() bool { return gateway.ofNode() == election.Shaky })).To(Equal(2 * Tick))
	g.Expect(standby.until(func() bool { return standby.ofNode() == election.Lost })).To(Equal(6 * Tick))

	gateway.run(5*time.Second, always)
	g.Expect(gateway.ofNode()).To(Equal(election.Shaky), "it is the last to say that the link is back")
}

func TestAGatewayThatHasNeverAnsweredGetsTimeToSetItselfUp(t *testing.T) {
	standby := tracking(nodeAs(datapath.ProbeGateway))
	NewWithT(t).Expect(standby.until(func() bool { return standby.ofNode() == election.Lost })).To(Equal(25 * Tick))
}

func TestANodesHistoryOutlastsAChangeOfRole(t *testing.T) {
	g, tracker := NewWithT(t), tracking(nodeAs(datapath.ProbeNode))
	g.Expect(tracker.run(time.Minute, always)).To(Equal(120))
	tracker.Set([]datapath.Probe{nodeAs(datapath.ProbeGateway)})
	g.Expect(tracker.Tick()).To(BeZero())
	g.Expect(tracker.ofNode()).To(Equal(election.Steady))

	tracker.run(time.Second, never)
	tracker.Set([]datapath.Probe{nodeAs(datapath.ProbeStandby)})
	tracker.run(Tick, never)
	g.Expect(tracker.ofNode()).To(Equal(election.Lost))
}

func TestThePeersNewestGatewayIsFollowed(t *testing.T) {
	g, tracker := NewWithT(t), tracking(tunnelTo(eastA), fromA, fromB)
	g.Expect(tracker.Claim(fromA.Key(), 7)).To(BeZero())
	g.Expect(tracker.Claim(fromB.Key(), 8)).To(Equal(News{Tunnels: true}))
	g.Expect(tracker.Gateway("east")).To(Equal(eastB))

	tracker.Set([]datapath.Probe{tunnelTo(eastB), fromA, fromB})
	tracker.run(election.RestartGrace, always)
	g.Expect(tracker.Claim(fromA.Key(), 7)).To(BeZero(), "a former gateway that has lost its API server")
	g.Expect(tracker.Gateway("east")).To(Equal(eastB))

	tracker.run(claimLasts, always)
	tracker.Claim(fromA.Key(), 7)
	g.Expect(tracker.Gateway("east")).To(Equal(eastA), "the peer is restored from a backup")
}

func TestAFormerGatewaysLastClaimDoesNotUndoWhatTheLeaderSays(t *testing.T) {
	g, tracker := NewWithT(t), tracking(tunnelTo(eastA), fromA, fromB)
	tracker.Claim(fromA.Key(), 7)
	tracker.Set([]datapath.Probe{tunnelTo(eastB), fromA, fromB})
	tracker.Claim(fromA.Key(), 7)
	g.Expect(tracker.Gateway("east")).To(Equal(eastB))

	tracker.run(inFlightFor, never)
	tracker.Claim(fromA.Key(), 7)
	g.Expect(tracker.Gateway("east")).To(Equal(eastA), "it goes on claiming, so the leader's news is old")
}

func TestAClaimByAStrangerMovesNothing(t *testing.T) {
	g, tracker := NewWithT(t), tracking(tunnelTo(eastA), fromA)
	g.Expect(tracker.Claim(fromB.Key(), 8)).To(BeZero())
	g.Expect(tracker.Gateway("east")).To(Equal(eastA))
}
