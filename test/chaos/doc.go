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
//  3. A member has at most one gateway, and keeps each import and its ClusterSet IP.
//  4. With nothing to do, nothing is written.
//  5. Beside a faulty member, the Services that it does not export are untouched,
//     and others' endpoints keep their place.
//  6. The registry never withdraws the record of a host that lives.
//
// Half of the rounds have that member. They leave out the faults by which the leader forgets who was first, since
// what it has forgotten is open to whoever claims it. The other rounds begin with a policy that refuses creates.
//
// The suite is behind the build tag slow. Run it with `make chaos`.
package chaos
