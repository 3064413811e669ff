package dataplane

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// remote is a member that this replica links to. Its own member is one too: that has its siblings.
// The lock of links guards it.
type remote struct {
	// ctx ends when the member is gone.
	ctx    context.Context
	cancel context.CancelFunc
	shares
	// accepted bounds the links that it dials.
	accepted *limit

	// keys are those that it has published, oldest first. newestOwn is the key that we would like to show it.
	keys      []string
	newestOwn string

	links   []*wire.Link
	dialers map[target]*dialer
	// triedUntil is when the lack of a link begins to count as a failure.
	triedUntil time.Time
}

// trusts reports whether a link may carry new streams. Those that are open outlast its key.
func (r *remote) trusts(link *wire.Link) bool { return slices.Contains(r.keys, link.Key) }

// heard returns the links that answer.
func (r *remote) heard() []*wire.Link {
	return slices.DeleteFunc(slices.Clone(r.links), (*wire.Link).Silent)
}

// usable returns the links that may carry a new stream.
func (r *remote) usable() []*wire.Link {
	return slices.DeleteFunc(r.heard(), func(link *wire.Link) bool { return !r.trusts(link) })
}

// lasting reports whether a link is expected to stay.
func (r *remote) lasting(link *wire.Link) bool {
	return !link.Draining() && link.Key == wire.Newest(r.keys) && link.OwnKey == r.newestOwn
}

// best returns the usable links in the order in which to try them. Among equals, the one with the fewest streams.
func (r *remote) best() []*wire.Link {
	type ranked struct {
		link            *wire.Link
		doubts, streams int64
	}
	var all []ranked // They are read once, since they change while they are sorted.
	for _, link := range r.usable() {
		next := ranked{link: link, streams: link.Streams()}
		if link.Late() {
			next.doubts += 2
		}
		if !r.lasting(link) {
			next.doubts++
		}
		all = append(all, next)
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.doubts, b.doubts), cmp.Compare(a.streams, b.streams))
	})
	links := make([]*wire.Link, len(all))
	for i := range all {
		links[i] = all[i].link
	}
	return links
}

// wantedReplicas is how many of a peer's replicas each replica links to. With two, the loss of one needs no dial.
const wantedReplicas = 2

// needsLink reports whether a target is to be dialled.
func (r *remote) needsLink(t target) bool {
	linked := replicasOf(slices.DeleteFunc(r.heard(), func(link *wire.Link) bool { return !r.lasting(link) }))
	if t.replica != "" {
		return !slices.Contains(linked, t.replica)
	}
	return len(linked) < wantedReplicas
}

// hasDialled reports whether a link that we dialled before serves as well as a new one.
func (r *remote) hasDialled(link *wire.Link) bool {
	return slices.ContainsFunc(r.heard(), func(old *wire.Link) bool {
		same := old.Replica == link.Replica && old.Key == link.Key && old.OwnKey == link.OwnKey
		return same && old.Dialled && !old.Draining()
	})
}

func (r *remote) wake() {
	for _, d := range r.dialers {
		d.wake()
	}
}

// couldNotLinkAgain reports whether every link was dialled from here, at an address that the member no longer has,
// and none that it has now has ever answered.
func (r *remote) couldNotLinkAgain() bool {
	for _, d := range r.dialers {
		if d.proven || d.failure == "" {
			return false
		}
	}
	return len(r.dialers) > 0 && !slices.ContainsFunc(r.links, func(link *wire.Link) bool { return !link.Dialled })
}

// whyUnreached must not vary from one attempt to the next, since each change is written.
func (r *remote) whyUnreached() string {
	if len(r.dialers) == 0 {
		return "it is outbound only, and has not dialled in: run `atollctl status` there"
	}
	var failures []string
	for _, d := range r.dialers {
		failures = append(failures, d.address+": "+cmp.Or(d.failure, noAnswer))
	}
	first := slices.Min(failures)
	if strings.HasSuffix(first, wire.ErrKeyRefused.Error()) || strings.HasSuffix(first, wire.ErrUnknownKey.Error()) {
		return first + ": see that both clusters are connected to the leader, and that the address is that member's"
	}
	return first + ": see that its proxies run, and that TCP to that address is open"
}
