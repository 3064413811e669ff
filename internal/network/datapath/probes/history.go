package probes

import (
	"time"

	"atoll.dev/atoll/internal/network/datapath"
	"atoll.dev/atoll/internal/network/election"
)

// Tick is the time between two rounds. All times here are counted in rounds, and not read
// from a clock, so a stall of this process fails no probe.
const Tick = 100 * time.Millisecond

// pace is how often one kind of probe is sent, and how long its answers may stay away.
type pace struct {
	interval, shakyAfter, lostAfter time.Duration
}

// usual is slow, since there may be thousands of Nodes.
var usual = pace{interval: 5 * Tick, shakyAfter: 10 * Tick, lostAfter: 25 * Tick}

// paces are by kind. A gateway that lives finds a standby shaky well before that standby has lost it:
// so the election can tell a dead gateway from a broken link between the two.
var paces = map[datapath.ProbeKind]pace{
	datapath.ProbeNode:      usual,
	datapath.ProbePeer:      usual,
	datapath.ProbeCandidate: usual,
	datapath.ProbeTunnel:    {interval: Tick, shakyAfter: 3 * Tick, lostAfter: 12 * Tick},
	datapath.ProbeGateway:   {interval: Tick, shakyAfter: 3 * Tick, lostAfter: 7 * Tick},
	datapath.ProbeStandby:   {interval: Tick, shakyAfter: 3 * Tick, lostAfter: usual.lostAfter},
}

const (
	// giveUpAfter is when a Node says that the gateway is gone. By then a failover has happened, if one can.
	giveUpAfter = 45 * Tick
	// settledAfter its first answer a new tunnel is up. The wait lets the other Nodes on both sides learn of it too.
	settledAfter = 5 * Tick
	// steadyAfter is longer than WireGuard waits between two handshakes, so
	// a peer that is back for a standby is back for the gateway too by then.
	steadyAfter = 65 * Tick
)

// History is how one probe has been answered.
type History struct {
	// Answered is set by the first answer.
	Answered bool
	// Lost is set once the answers have stayed away for too long, and cleared by the next.
	Lost      bool
	RoundTrip time.Duration

	// quiet is the time since the last answer, and known that since the first.
	quiet, known time.Duration
	// steady is the time since the answers last stayed away for long.
	steady time.Duration
}

func (h *History) noteTick(p pace) {
	h.quiet += Tick
	if !h.Answered {
		// The other end may still be setting itself up.
		h.Lost = h.quiet >= usual.lostAfter
		return
	}
	h.known += Tick
	h.steady += Tick
	if h.quiet >= p.shakyAfter {
		h.steady = 0
	}
	h.Lost = h.Lost || h.quiet >= p.lostAfter
}

func (h *History) noteAnswer(roundTrip time.Duration) {
	h.Answered, h.Lost = true, false
	h.quiet = 0
	h.RoundTrip = roundTrip
}

// Settled reports whether the first answer is a while ago.
func (h History) Settled() bool { return h.known >= settledAfter }

// GivenUp reports whether the answers have stayed away for longer than any failover takes.
func (h History) GivenUp() bool { return h.quiet >= giveUpAfter }

func (h History) answer() election.Answer {
	switch {
	case h.Lost:
		return election.Lost
	case !h.Answered:
		return election.Unknown
	case h.steady < steadyAfter:
		return election.Shaky
	}
	return election.Steady
}
