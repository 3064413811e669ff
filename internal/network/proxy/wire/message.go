package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Request is the first message of a stream. It names what is called, and never an address to dial.
type Request struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	// Port and Protocol are the Service's. PortName finds the port if its number has just changed.
	Port     int32           `json:"port"`
	Protocol corev1.Protocol `json:"protocol"`
	PortName string          `json:"portName,omitempty"`
	// Hostname asks for one Pod of a headless Service.
	Hostname string `json:"hostname,omitempty"`
	// Affinity stands for the client, if the Service has session affinity.
	Affinity uint64 `json:"affinity,omitempty"`
	// Peer is set between siblings. It is the member to which the stream is to be handed on.
	Peer string `json:"peer,omitempty"`
}

// Key returns the name of the Service.
func (r Request) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Service}
}

// Refusal is why a Request is not served. Metrics show these values.
type Refusal string

// The values of Refusal.
const (
	// NotExported is also for a port that the Service does not have.
	NotExported Refusal = "NotExported"
	// NotAdmitted is for a member that the ServiceExport does not let call.
	NotAdmitted Refusal = "NotAdmitted"
	NoEndpoint  Refusal = "NoEndpoint"
	DialFailed  Refusal = "DialFailed"
	BadRequest  Refusal = "BadRequest"
	// Overloaded and NoLink are about one replica or one link. Another may serve.
	Overloaded Refusal = "Overloaded"
	NoLink     Refusal = "NoLink"
	// Refused stands for any that a later release may send.
	Refused Refusal = "Refused"
)

func (r Refusal) Error() string { return string(r) }

var knownRefusals = []Refusal{NotExported, NotAdmitted, NoEndpoint, DialFailed, BadRequest, Overloaded, NoLink}

// answer is the second message of a stream.
type answer struct {
	Refusal Refusal `json:"refusal,omitempty"`
}

func (a answer) err() error {
	switch {
	case a.Refusal == "":
		return nil
	case slices.Contains(knownRefusals, a.Refusal):
		return a.Refusal
	}
	return Refused
}

// hello is what each side says first on a link.
type hello struct {
	Replica string `json:"replica"`
}

type message interface{ hello | Request | answer }

const (
	// HeaderSize is that of the length which comes before each message and each datagram.
	HeaderSize = 2
	// MaxFrame is the most that a datagram takes, with its header.
	MaxFrame = HeaderSize + 1<<16 - 1
	// maxMessage is the same for a message.
	maxMessage = 2048
)

var errTooLong = errors.New("a frame is too long")

// Frame fills in the header of a frame, whose payload begins at HeaderSize.
func Frame(frame []byte) []byte {
	binary.BigEndian.PutUint16(frame, uint16(len(frame)-HeaderSize))
	return frame
}

// ReadFrame reads one frame into buffer, and returns its payload.
func ReadFrame(r io.Reader, buffer []byte) ([]byte, error) {
	if _, err := io.ReadFull(r, buffer[:HeaderSize]); err != nil {
		return nil, err
	}
	end := HeaderSize + int(binary.BigEndian.Uint16(buffer))
	if end > len(buffer) {
		return nil, errTooLong
	}
	_, err := io.ReadFull(r, buffer[HeaderSize:end])
	return buffer[HeaderSize:end], err
}

func writeMessage[M message](w io.Writer, m M) error {
	text, _ := json.Marshal(m) // Its types cannot fail.
	if HeaderSize+len(text) > maxMessage {
		return errTooLong
	}
	_, err := w.Write(Frame(append(make([]byte, HeaderSize), text...)))
	return err
}

func readMessage[M message](r io.Reader) (m M, _ error) {
	text, err := ReadFrame(r, make([]byte, maxMessage))
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, fmt.Errorf("a message cannot be read: %w", err)
	}
	return m, nil
}
