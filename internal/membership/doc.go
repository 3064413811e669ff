// Package membership decides who is in the set and alive. It is pure.
//
//   - liveness.go: what one observer has seen of one member's Lease.
//   - monitor.go: the leader's watch over all Leases, and when it distrusts its own sight.
//   - verdict.go: the state that the leader gives a member, from Pending to Evicted.
//   - peers.go: what a member records of the others.
//
// The times inside a Lease come from the member's clock, and are never compared with ours. Silence is how long the
// observer has seen the Lease stand still. So skew does not matter, and an observer that has just started blames nobody.
//
// A member keeps its record of its peers in its own ClusterSet. All else in the member works from there, so the record
// outlasts both the leader and a restart.
package membership
