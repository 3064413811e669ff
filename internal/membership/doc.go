// Package membership decides who is in the set and alive. It is pure, and imports no client.
//
//   - liveness.go: what one observer has seen of one member's Lease.
//   - monitor.go: what the leader has seen of all Leases, and when a silence may be its own fault.
//   - verdict.go: the state that the leader gives a member, from Pending to Evicted.
//   - peers.go: what a member records of the others.
//
// The times inside a Lease come from the member's clock, and are never compared with ours. Silence is how long the
// observer has seen the Lease go unrenewed. So skew does not matter, and an observer that has just started finds
// nobody silent.
//
// A member records its peers in the status of its own ClusterSet. All else in the member works from there, so the
// record outlasts both the leader and a restart.
package membership
