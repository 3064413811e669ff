// Package endpoints decides what is in the EndpointSlices that Atoll writes for a Service itself. It is pure.
//
// It finds which ports of a Pod are ready, and packs endpoints into slices with the fewest writes: an endpoint stays in
// its slice for as long as it has the same ports.
package endpoints
