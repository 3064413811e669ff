package datapath

import (
	"net/netip"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Probe is a question that the Node asks again and again. The other end's kernel answers, so its agent may restart.
type Probe struct {
	Kind ProbeKind
	// Name is a cluster ID or a Node's name.
	Name string
	// A peer gets a ping. A Node gets an ARP request for To, through Local, which needs no route either way.
	From, To netip.Addr
	// Endpoint is a peer's, and MAC a Node's. Without it there is no way to ask.
	Endpoint netip.AddrPort
	MAC      MAC
	// Term is set for a ProbeCandidate.
	Term Term
}

// ProbeKind is what a Probe finds out.
type ProbeKind int

// The values of ProbeKind.
const (
	// ProbeTunnel finds whether the tunnel to a peer carries the member's traffic.
	ProbeTunnel ProbeKind = iota
	// ProbePeer finds whether this candidate reaches a peer. Peers answer it whichever Node they take for the gateway.
	ProbePeer
	// ProbeCandidate tells a peer's gateway, or one of its standbys, that this Node is our gateway.
	ProbeCandidate
	// ProbeNode finds whether this Node reaches another.
	ProbeNode
	// ProbeGateway is a standby's ProbeNode of the gateway.
	ProbeGateway
	// ProbeStandby is the gateway's ProbeNode of a standby.
	ProbeStandby
)

// IsNode reports whether the probe is of one of the member's own Nodes.
func (k ProbeKind) IsNode() bool { return k == ProbeNode || k == ProbeGateway || k == ProbeStandby }

// ProbeKey is what a packet that comes back tells of its Probe.
type ProbeKey struct {
	From, To netip.Addr
	MAC      MAC
}

// Key returns the ProbeKey of the probe's answers.
func (p Probe) Key() ProbeKey { return ProbeKey{From: p.From, To: p.To, MAC: p.MAC} }

// Term orders a member's gateways: a later one has a greater Term. Members of different releases compare it.
type Term uint64

// termOf goes by the API server alone, so no Node's clock counts.
func termOf(gateway *v1alpha1.ClusterGateway) Term {
	return Term(gateway.CreationTimestamp.Unix())<<32 + Term(gateway.Generation)
}
