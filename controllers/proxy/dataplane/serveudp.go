package dataplane

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

const (
	// flowCheck is how often each side sees whether a flow should move.
	flowCheck = time.Second
	// lastAnswers is how long a flow that has moved away still passes on what its old endpoint answers.
	lastAnswers = time.Second
	// idleWhenCrowded is how long a flow may be idle once half of all flows are taken. Each query of
	// DNS is a flow of its own, and at the usual time a few hundred a second would take them all.
	idleWhenCrowded = 2 * time.Second
)

// isIdle reports whether a flow is to end for lack of datagrams.
func (p *Proxy) isIdle(flow *activity) bool {
	quiet := flow.quietFor()
	return quiet > p.Limits.UDPIdle || quiet > idleWhenCrowded && p.limits.udpFlows.crowded()
}

// forEachDatagram reads a stream until it ends, or do fails.
func forEachDatagram(stream *wire.Stream, do func(datagram []byte) error) (err error) {
	for err == nil {
		err = withBuffer(stream.AwaitData, func(buffer []byte) error {
			datagram, err := wire.ReadFrame(stream, buffer)
			if err != nil {
				return err
			}
			return do(datagram)
		})
	}
	return err
}

// serveFlow carries a UDP flow until it is idle, its endpoint refuses or is no longer listed, or the peer ends it.
// The client's next datagram then begins a new one.
func (p *Proxy) serveFlow(
	ctx context.Context, endpoint *net.UDPConn, stream *wire.Stream, t *traffic, isListed func() bool,
) {
	defer endpoint.Close()
	defer stream.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	idle := newActivity()

	go func() {
		defer end()
		await := func() error { return awaitData(endpoint) }
		for err := error(nil); err == nil; {
			err = withBuffer(await, func(buffer []byte) error {
				n, err := endpoint.Read(buffer[wire.HeaderSize:])
				if err != nil {
					return err
				}
				idle.touch()
				t.sent.Add(float64(n))
				_, err = stream.Write(wire.Frame(buffer[:wire.HeaderSize+n]))
				return err
			})
		}
	}()

	go func() {
		defer end()
		err := forEachDatagram(stream, func(datagram []byte) error {
			idle.touch()
			t.received.Add(float64(len(datagram)))
			if _, err := endpoint.Write(datagram); isRefused(err) {
				return err // Any other failure, such as a datagram that is too long, loses only that one.
			}
			return nil
		})
		if errors.Is(err, io.EOF) {
			time.Sleep(lastAnswers)
		}
	}()

	wait.UntilWithContext(ctx, func(context.Context) {
		if inUse := idle.quietFor() < 2*flowCheck; p.isIdle(idle) || inUse && !isListed() {
			end()
		}
	}, flowCheck)
}
