package kernel

import "github.com/google/nftables"

// Refusal is why a packet from a tunnel is dropped. It names a counter in the table.
type Refusal string

// The values of Refusal.
const (
	// ToNode is a packet for a Node itself.
	ToNode Refusal = "to_node"
	// NotExported is one for an address or a port that is not exported.
	NotExported Refusal = "not_exported"
	// NotAdmitted is one from a peer that the endpoint's ServiceExport does not let call.
	NotAdmitted Refusal = "not_admitted"
	// WrongSource is one from an address that is not its sender's.
	WrongSource Refusal = "wrong_source"
)

// Refusals are all the values of Refusal.
var Refusals = []Refusal{ToNode, NotExported, NotAdmitted, WrongSource}

// Refused returns how many packets this Node has dropped, by the reason. It fails if there is no table.
func Refused() (map[Refusal]uint64, error) {
	c, err := connect()
	if err != nil {
		return nil, err
	}
	objects, err := c.GetObjects(table)
	packets := map[Refusal]uint64{}
	for _, object := range objects {
		if counter, ok := object.(*nftables.CounterObj); ok {
			packets[Refusal(counter.Name)] = counter.Packets
		}
	}
	return packets, err
}
