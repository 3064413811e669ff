package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/internal/network/proxy/keys"
)

func encoded[M message](m M) []byte {
	var frame bytes.Buffer
	_ = writeMessage(&frame, m) // These are short.
	return frame.Bytes()
}

var sample = Request{Namespace: "shop", Service: "cart", Port: 80, Protocol: "TCP", Affinity: 7}

func FuzzMessages(f *testing.F) {
	f.Add(encoded(sample))
	f.Add(encoded(answer{Refusal: "SomethingNew"}))
	f.Add([]byte{0xff, 0xff, '{'})
	f.Fuzz(func(t *testing.T, input []byte) {
		g := NewWithT(t)
		if request, err := readMessage[Request](bytes.NewReader(input)); err == nil && len(encoded(request)) > 0 {
			g.Expect(readMessage[Request](bytes.NewReader(encoded(request)))).To(Equal(request))
		}
		// A refusal becomes a label of a metric, so no peer may make one up.
		if answered, _ := readMessage[answer](bytes.NewReader(input)); answered.err() != nil {
			g.Expect(answered.err()).To(BeElementOf(append(slices.Clone(knownRefusals), Refused)))
		}
		if datagram, err := ReadFrame(bytes.NewReader(input), make([]byte, MaxFrame)); err == nil {
			g.Expect(string(input)).To(HavePrefix(string(Frame(append(make([]byte, HeaderSize), datagram...)))))
		}
	})
}

func newIdentity(t testing.TB, clusterID string) *Identity {
	g := NewWithT(t)
	entry, err := keys.Generate()
	g.Expect(err).NotTo(HaveOccurred())
	key, err := keys.Parse(entry)
	g.Expect(err).NotTo(HaveOccurred())
	identity, err := NewIdentity(clusterID, "a", []keys.Key{key})
	g.Expect(err).NotTo(HaveOccurred())
	return identity
}

// serveAll accepts a link, and reads the Request of each stream, until the other side has gone.
func serveAll(ctx context.Context, server, client *Identity, conn net.Conn) (*Link, error) {
	link, err := Accept(ctx, server, func(string) []string { return client.PublicKeys }, conn, Options{})
	if err != nil {
		return nil, err
	}
	for stream, err := link.Accept(); err == nil; stream, err = link.Accept() {
		_, _ = stream.ReadRequest() // Most are nonsense.
		stream.Refuse(NotExported)
	}
	return link, nil
}

// FuzzStranger sends anything in place of a handshake.
func FuzzStranger(f *testing.F) {
	server, client := newIdentity(f, "east"), newIdentity(f, "west")
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add([]byte{0x16, 0x03, 0x01, 0x00, 0x04, 0x01, 0x00, 0x00, 0x00})
	f.Fuzz(func(t *testing.T, input []byte) {
		near, far := net.Pipe()
		go sendAndClose(far, input)
		NewWithT(t).Expect(serveAll(t.Context(), server, client, near)).Error().To(HaveOccurred())
	})
}

// FuzzMember sends anything once its key is accepted.
func FuzzMember(f *testing.F) {
	server, client := newIdentity(f, "east"), newIdentity(f, "west")
	open := func(stream byte) []byte { return []byte{0, 1, 0, 1, 0, 0, 0, stream, 0, 0, 0, 0} }
	data := []byte{0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, byte(len(encoded(sample)))}
	f.Add(slices.Concat(encoded(hello{Replica: "a"}), open(1), open(3), data, encoded(sample)))
	f.Add(slices.Concat(encoded(hello{}), open(1), open(1)))
	f.Fuzz(func(t *testing.T, input []byte) {
		near, far := net.Pipe()
		remote := Remote{ClusterID: "east", PublicKeys: server.PublicKeys}
		go sendAndClose(tls.Client(far, client.clientConfig(client.PublicKeys[0], remote)), input)

		g := NewWithT(t)
		link, err := serveAll(t.Context(), server, client, near)
		g.Expect(errors.Is(err, context.DeadlineExceeded)).To(BeFalse(), "it waited for a peer that had gone")
		if err == nil {
			g.Expect(link.ClusterID).To(Equal("west"))
			g.Expect(link.Streams()).To(BeZero())
		}
	})
}

func sendAndClose(conn net.Conn, input []byte) {
	go io.Copy(io.Discard, conn) //nolint:errcheck // It ends with the connection.
	_, _ = conn.Write(input)     // The other side may have had enough.
	conn.Close()
}
