package agent

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"time"
)

// resolver caches the addresses of the leader's API server.
type resolver struct {
	server    string
	asked     time.Time
	addresses []netip.Addr
}

// resolve asks once a minute, and keeps the last answer when it gets none.
func (r *resolver) resolve(ctx context.Context, server string) []netip.Addr {
	fresh := server == r.server && time.Since(r.asked) < time.Minute
	parsed, err := url.Parse(server)
	if fresh || err != nil {
		return r.addresses
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", parsed.Hostname()); err == nil {
		r.addresses = found
	}
	r.server, r.asked = server, time.Now()
	return r.addresses
}
