// Package wire is the protocol between two proxies. It knows nothing of Kubernetes' API server.
//
// A link is one TCP connection, with TLS 1.3 both ways and pinned keys (identity.go). Each side sends its name,
// and then yamux carries streams over it, opened by either side (link.go). The first stream carries heartbeats
// (heartbeat.go). Each of the others begins with a Request and its answer, and then carries one TCP connection or
// one UDP flow (message.go).
//
// Members upgrade one at a time, so a message may gain fields, and must keep those that it has.
package wire
