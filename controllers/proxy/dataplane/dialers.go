package dataplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// The pauses between two dials of one address.
const (
	firstPause = 50 * time.Millisecond
	// longestPause is for a member with no link. longestSparePause is for one that lacks only a second:
	// it may have one replica, or a load balancer that always chooses the same.
	longestPause      = 2 * time.Second
	longestSparePause = time.Minute
)

// target is one address to dial.
type target struct {
	clusterID, address string
	// replica is set for a sibling. Any replica may answer at a peer's address.
	replica string
}

// dialer dials one target whenever its member has too few links.
type dialer struct {
	target
	stop  context.CancelFunc
	woken chan struct{}
	// failure is why the last dial failed, and proven is set once one has not. The lock of links guards them.
	failure string
	proven  bool
}

func (d *dialer) wake() {
	select {
	case d.woken <- struct{}{}:
	default:
	}
}

// setDialers is called with the lock held.
func (l *links) setDialers(targets []target) {
	byMember := map[string][]target{}
	for _, t := range targets {
		byMember[t.clusterID] = append(byMember[t.clusterID], t)
	}
	for id, r := range l.remotes {
		for t, d := range r.dialers {
			if !slices.Contains(byMember[id], t) {
				d.stop()
				delete(r.dialers, t)
			}
		}
		for _, t := range byMember[id] {
			if r.dialers[t] == nil && !l.proxy.finishing.Load() {
				ctx, stop := context.WithCancel(r.ctx)
				r.dialers[t] = &dialer{target: t, stop: stop, woken: make(chan struct{}, 1)}
				go l.keepDialling(ctx, r, r.dialers[t])
			}
		}
	}
}

func (l *links) keepDialling(ctx context.Context, r *remote, d *dialer) {
	for pause := firstPause; ; {
		began := time.Now()
		var again <-chan time.Time
		if needed, urgent := l.need(r, d); needed {
			l.dial(ctx, r, d)
			if urgent {
				pause = min(pause, longestPause)
			}
			again = time.After(wait.Jitter(pause, 0.5))
			pause = min(2*pause, longestSparePause)
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-d.woken:
			pause = firstPause
			// The other side may close each link at once, and every end wakes us.
			time.Sleep(time.Until(began.Add(4 * firstPause)))
		}
	}
}

// need reports whether a target is to be dialled, and whether its member has no link that will last.
// A new address is tried even if the links are enough, so that a wrong one shows before it is needed.
func (l *links) need(r *remote, d *dialer) (needed, urgent bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.draining { // None of its links lasts, and it needs one only to finish.
		return len(r.usable()) == 0, true
	}
	untried := d.replica == "" && !d.proven
	return untried || r.needsLink(d.target), d.replica != "" || !slices.ContainsFunc(r.heard(), r.lasting)
}

func (l *links) dial(ctx context.Context, r *remote, d *dialer) {
	identity := l.members.Load().Identity
	if identity == nil {
		return
	}
	connect := func(ctx context.Context) (net.Conn, error) {
		if d.replica != "" {
			return l.proxy.newDialer("tcp").DialContext(ctx, "tcp", d.address)
		}
		return l.proxy.connectToPeer(ctx, d.address)
	}
	to := wire.Remote{ClusterID: d.clusterID, PublicKeys: l.pins(d.clusterID)}
	link, err := wire.Dial(ctx, identity, to, connect, l.options)
	if err == nil {
		l.add(link)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	failure := describe(err)
	if failure != "" && failure != d.failure && ctx.Err() == nil {
		l.proxy.Log.Info("Cannot link", "cluster", d.clusterID, "address", d.address, "error", err.Error())
	}
	d.failure, d.proven = failure, d.proven || err == nil
	if d.failure == "" && len(r.usable()) == 0 {
		d.failure = closedAtOnce
	}
}

const (
	noAnswer     = "no answer"
	closedAtOnce = "the connection is closed at once"
)

// describe leaves out what differs between two attempts, such as our own port. It returns "" for nil.
func describe(err error) string {
	name, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		return ""
	case unresolved:
		return "the name " + name.Name + " does not resolve"
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		return noAnswer
	case isEnd(err), isReset(err):
		return closedAtOnce
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprintf("%.100s", err)
}
