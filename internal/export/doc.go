// Package export is what a ResourceExport holds. It is pure.
//
// It makes the export of a Service, turns EndpointSlices into shards and back, orders the writes to several of them,
// and says what readers require of an export. How an export ends is in package withdrawal.
package export
