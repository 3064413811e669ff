package agent

import (
	"time"

	"atoll.dev/atoll/internal/network/election"
)

const probeInterval = 500 * time.Millisecond

// Probes are counted, not timed, so a stall of this process fails none.
const (
	// lostAfter missed probes a Target is Lost. A standby then has time to take over before any tunnel is down.
	lostAfter = 4
	// tunnelDownAfter missed probes a peer's endpoints are withheld.
	tunnelDownAfter = 6
	// giveUpAfter missed probes a Node says that the gateway is gone. By then a failover has happened, if one can.
	giveUpAfter = 8

	// firstUpAfter answers a new tunnel is up. The wait lets the other Nodes on both sides learn of it too.
	firstUpAfter = 2
	// steadyAfter answers in a row a Target is Steady. That is longer than WireGuard waits between two
	// handshakes, so a peer that returns is back for the gateway too by then.
	steadyAfter = 14
)

// history is how one Probe has been answered.
type history struct {
	// missed counts the probes since the last answer, with the one that is on its way.
	missed int
	// answers counts all of them, and streak those since the last that was missed.
	answers, streak int
	roundTrip       time.Duration
}

func (h *history) noteProbe() {
	h.missed++
	if h.missed > 1 {
		h.streak = 0
	}
}

func (h *history) noteAnswer() {
	h.missed = 0
	h.answers++
	h.streak++
}

func (h *history) answer() election.Answer {
	switch {
	case h.missed > lostAfter:
		return election.Lost
	case h.answers == 0:
		return election.Unknown
	case h.streak < steadyAfter:
		return election.Shaky
	}
	return election.Steady
}
