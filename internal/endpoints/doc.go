// Package endpoints decides what is in the EndpointSlices that Atoll writes for a Service itself. It is pure, and
// imports no client.
//
// A Service's endpoints are first gathered in a [Wanted], from one of two sources:
//
//   - [Wanted.AddPod] adds a Pod, with each port ready by itself (readiness.go);
//   - [FromRecords] takes the records of the leased registry (leased.go).
//
// [Wanted.Pack] then puts them into slices with the fewest writes: an endpoint stays in its slice for as long as it
// has the same ports (packing.go).
package endpoints
