// Package routing decides who gets traffic, and says why. It imports no client, and looks only at a
// member's own objects, so it works with the leader out of reach.
//
// Route decides for all the imported EndpointSlices of one Service:
//
//  1. Each slice gets the rank of its cluster: first its health, then its place in the Preference (rank.go).
//  2. Its rivals for a port are the ready slices of its IP family that have that port.
//  3. It gets the port's traffic unless a rival ranks before it (decide, in routing.go).
package routing
