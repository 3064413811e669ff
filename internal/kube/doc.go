// Package kube is how Atoll uses any API server: its scheme, reads, informers, indexes, the leader lock and gauges.
// Writes are in package converge, conditions in package report, and work queues in package enqueue.
//
// It imports no other part of Atoll but the API types.
package kube
