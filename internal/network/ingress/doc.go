// Package ingress decides what a tunnel lets in, and which endpoints wait for that. It is pure, and imports no client.
//
// An endpoint is open before it is published:
//
//  1. Each agent puts the exported EndpointSlices into its [Table], and opens their endpoints in the kernel.
//  2. For each slice with an endpoint on its own Node, it then adds a receipt to its Lease: [Table.Receipts].
//  3. The exporter withholds a new endpoint until its Node has given that receipt: [Unopened].
//
// An endpoint whose Service does not admit every peer is restricted before it is opened: [Table.Restrictions].
package ingress
