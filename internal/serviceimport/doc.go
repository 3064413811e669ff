// Package serviceimport decides what the set agrees on for a Service, and what a member derives from that. It is pure.
//
//   - merge.go, conflicts.go: the leader merges the members' exports into a ResourceImport, whatever their order.
//   - agreement.go: a member accepts that, wholly or in part, as its Agreement.
//   - service.go, slice.go, ports.go: the ServiceImport, the derived Service and the EndpointSlices that follow.
//
// Which of those slices get traffic is decided in package routing.
package serviceimport
