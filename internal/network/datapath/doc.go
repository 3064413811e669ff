// Package datapath decides what a Node's kernel must hold for its Pods to reach those of peers. It is pure, and imports
// no client. [Make] turns [Facts] into a [Plan], which package kernel applies.
//
// A packet goes from its Node to the member's gateway (local.go), from there to the peer's gateway (wan.go), and from
// there to the other Node (local.go again). peers.go decides which addresses belong to which peer, candidates.go which
// of a peer's standbys get answers and may take over, and addresses.go derives the addresses of the tunnels themselves.
package datapath
