// Package routing decides who gets traffic, and says why. It imports no client, and looks only at a
// member's own objects, so it works with the leader out of reach.
//
// Route decides for all the imported EndpointSlices of one Service:
//
//  1. Each slice gets the rank of its cluster: its health, its place in the Preference, and its weight (rank.go).
//  2. Its rivals for a port are the ready slices of its IP family that have that port.
//  3. It gets the port's traffic unless a rival ranks before it (decide, in routing.go).
//
// A cluster that no packet can reach gets none at all (paths.go). reasons.go has every reason for which an endpoint
// is left out or doubted, with the words in which conditions and atollctl tell of it.
package routing
