package dataplane

import (
	"io"
	"net"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/network/proxy/wire"
)

// connected returns the two ends of a new connection.
func (r *rig) connected() (ours *tcpEnd, theirs *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: newLoopback().AsSlice()})
	r.Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	theirs = r.dial(listener.Addr().(*net.TCPAddr).AddrPort())
	accepted, err := listener.AcceptTCP()
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(func() { accepted.Close() })
	return newTCPEnd(accepted), theirs
}

// The kernel closes the sockets of a process that dies in the same way.
func TestOnlyWhatWasFinishedEndsInGoodOrder(t *testing.T) {
	r := newRig(t)
	cut, client := r.connected()
	r.Expect(cut.TCPConn.Close()).To(Succeed())
	r.Expect(client.Read(make([]byte, 1))).Error().To(beReset())

	finished, client := r.connected()
	r.Expect(io.WriteString(finished, "all")).To(Equal(3))
	r.Expect(finished.CloseWrite()).To(Succeed())
	r.Expect(finished.TCPConn.Close()).To(Succeed())
	r.Expect(io.ReadAll(client)).To(BeEquivalentTo("all"))
}

func TestAResetThatAWriteMetIsNotTakenForTheEnd(t *testing.T) {
	r := newRig(t)
	ours, theirs := r.connected()
	newTCPEnd(theirs).abort()
	r.Eventually(func() error {
		_, err := ours.Write([]byte{0})
		return err
	}).Should(beReset())
	r.Expect(ours.Read(make([]byte, 1))).Error().To(beReset())
}

func TestWhatHasArrivedWholeOutlastsItsLink(t *testing.T) {
	r := newRig(t)
	east, west := r.pair()
	const size = wire.FirstWindow - 100 // Reading it sends a window update, and it needs none.
	endpoint, _ := r.serve(func(conn *net.TCPConn) { _, _ = conn.Write(make([]byte, size)) })
	east.export("cart", endpoint)
	link, err := r.dialAs("west", west.keys, east)
	r.Expect(err).NotTo(HaveOccurred())
	stream, err := link.Open(t.Context(), routeTo("cart", corev1.ProtocolTCP).Request)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(stream.CloseWrite()).To(Succeed())

	east.replicas[0].Finish(t.Context())
	r.Eventually(link.Closed()).Should(BeClosed())
	r.Expect(io.ReadAll(stream)).To(HaveLen(size))
}
