// Package dataplane carries the traffic of one replica of the proxy. It imports no client: it is told
// who the peers are and what to listen for, and asks for the endpoints of what is exported.
//
//	client ─► listener ─► call ═► link ═► serve ─► endpoint
//
// The calling side is listeners.go, call.go, udp.go and direct.go. The serving side is serve.go, served.go and dial.go.
// Both use the links that links.go accepts and dialers.go makes, and copy with relay.go. limits.go bounds them all.
package dataplane
