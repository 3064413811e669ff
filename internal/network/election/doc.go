// Package election decides which Node is a member's gateway. It is pure.
//
//   - candidate.go: which Nodes may be the gateway, at which address, and how fit each is.
//   - agentlease.go: the Lease by which a candidate's agent shows that it is alive.
//   - agentmonitor.go: when an agent is taken for dead.
//   - election.go: Choose, which picks the gateway.
package election
