// Package simulate runs three members and a leader in one process, through far more faults than the chaos suite can.
//
// These parts are Atoll's own: the deciders, the writer in package converge, and the withdrawal protocol. These stand
// in for the rest:
//
//   - store_test.go and cache_test.go: an API server, and an informer that lags behind it.
//   - scheduler_test.go: the queues and the timers. A seed picks each next step, and the clock is that of synctest.
//   - link_test.go, exporter_test.go, importer_test.go and leader_test.go: the reconcilers, cut down to their calls.
//
// So it cannot find a watch that a controller lacks, or a mistake about what a real API server does.
// The chaos suite is there for that.
//
// A run is a series of rounds. Each mixes what users do (model_test.go) with faults (faults_test.go), ends the
// faults, and waits. The checks (oracles_test.go) have the numbers of the chaos suite's:
//
//  1. No live endpoint leaves an importer. It loses its traffic only while its member has been silent.
//  2. When the faults have ended, every cluster comes to equal the model. A dead endpoint leaves while creates fail.
//  3. A member keeps each import, its ClusterSet IP and its listener. No two Services share a listener.
//  4. With nothing to do, nothing is written, even after a restart.
//  5. A faulty member changes no Service that others were exporting before it.
//  7. No address of a member that offers only the Proxy path is on the leader.
//
// Gateways, Consul and the registry are not simulated. A run with an even seed takes the Proxy path.
package simulate
