// Package serviceimport decides what the set agrees on for a Service, and what a member derives from that. It is pure.
//
//   - merge.go, seniority.go, conflicts.go: the leader merges the members' exports into a ResourceImport.
//   - agreement.go: a member accepts that, wholly or in part, as its Agreement.
//   - service.go, slice.go, ports.go: the ServiceImport, the derived Service and the EndpointSlices that follow.
//   - metadata.go, slicemeta.go, marks.go: their labels and annotations, and how Atoll knows them again.
//   - shares.go: how much of the traffic each cluster then gets.
//   - networks.go: the addresses that a peer may not export.
//
// Which of those slices get traffic is decided in package routing. Package global attaches them to a user's Service.
package serviceimport
