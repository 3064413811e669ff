// Package chaos runs three members and a leader, each with two replicas, through seeded user actions and
// faults, and checks Atoll's promise against a model that shares no code with it.
//
// A run is a series of rounds. Each takes some steps, ends its faults, does what
// docs/failure.md tells an operator to do, and waits for every cluster to equal the model.
//
// An oracle is a check that must hold, and a failure names it by number:
//
//  1. No live endpoint or gateway leaves an importer or Consul.
//  2. When the faults have ended, every cluster and Consul come to equal the model.
//  3. A member has at most one gateway, and keeps each import, its ClusterSet IP and its listener.
//     No two Services share a listener.
//  4. With nothing to do, nothing is written.
//  5. Beside a faulty member, the Services that it does not export are untouched,
//     and others' endpoints keep their place.
//  6. The registry never withdraws the record of a host that lives.
//  7. No address of a member that offers only the Proxy path is on the leader, in another member or in Consul.
//
// Half of the rounds have that member. They leave out the faults by which the leader forgets who was first, since
// what it has forgotten is open to whoever claims it. The other rounds begin with a policy that refuses creates.
//
// With -paths proxy the members offer only that path, and each runs two replicas of the proxy. An importer then
// knows a peer's endpoints by their number. They count as routed while their slice lists a live replica at the port
// of the Service's listener. One replica of each member may fail in a round, and keys are rotated.
//
// The suite is behind the build tag slow. Run it with `make chaos`.
package chaos
