package remote

import (
	"encoding/json"
	"slices"

	"atoll.dev/atoll/internal/consul/catalog"
)

// The limits of a transaction. Newer servers take more operations.
const maxOps, maxBytes = 64, 512 << 10

// The bodies have only the fields that Atoll sets: older servers refuse some that the client library's types send.
type (
	op struct {
		Node    *nodeOp    `json:",omitempty"`
		Service *serviceOp `json:",omitempty"`
		Check   *checkOp   `json:",omitempty"`
	}
	nodeOp struct {
		Verb string
		Node node
	}
	node struct {
		*catalog.Node
		Address   string
		Partition string `json:",omitempty"`
	}
	serviceOp struct {
		Verb, Node string
		Service    service
	}
	service struct {
		*catalog.Instance
		tenancy
	}
	checkOp struct {
		Verb  string
		Check check
	}
	check struct {
		Node, CheckID, Name, ServiceID, ServiceName string
		catalog.Check
		tenancy
	}
)

// tenancy is where entries go in Consul Enterprise. A transaction takes it from each operation, and not from the query.
type tenancy struct {
	Namespace string `json:",omitempty"`
	Partition string `json:",omitempty"`
}

// txn is one transaction.
type txn struct {
	tenancy tenancy
	changes []catalog.Change
	ops     []json.RawMessage
	// owners has the index in changes of each of ops.
	owners []int
	// bytes is the size of ops, and results is how many results Consul must answer with.
	bytes, results int
	// nodes are those that the transaction sets.
	nodes []string
}

// add reports whether the Change fits. The first always does.
func (t *txn) add(c catalog.Change) bool {
	ops := t.opsOf(c)
	encoded, bytes := make([]json.RawMessage, len(ops)), t.bytes
	for i := range ops {
		encoded[i], _ = json.Marshal(ops[i]) // Its types cannot fail.
		bytes += len(encoded[i]) + len(",")
	}
	if len(t.ops) > 0 && (len(t.ops)+len(ops) > maxOps || bytes+len("[]\n") > maxBytes) {
		return false
	}
	if c.Verb != catalog.Deregister && c.Verb != catalog.DeleteNode {
		t.results += len(ops)
	}
	if ops[0].Node != nil {
		t.nodes = append(t.nodes, c.Node.Name)
	}
	t.owners = append(t.owners, slices.Repeat([]int{len(t.changes)}, len(ops))...)
	t.changes = append(t.changes, c)
	t.ops, t.bytes = append(t.ops, encoded...), bytes
	return true
}

// opsOf writes an instance only against the version that was read.
// Its check comes with it, since without one it would pass.
func (t *txn) opsOf(c catalog.Change) []op {
	// A node needs an address. Each instance has its own, so this one is never served.
	onNode := func(verb string) op { return op{Node: &nodeOp{verb, node{c.Node, "127.0.0.1", t.tenancy.Partition}}} }
	onService := func(verb string) op {
		return op{Service: &serviceOp{verb, c.Node.Name, service{c.Instance, t.tenancy}}}
	}
	switch c.Verb {
	case catalog.SetNode:
		return []op{onNode("set")}
	case catalog.DeleteNode:
		return []op{onNode("delete")}
	case catalog.Deregister:
		return []op{onService("delete-cas")}
	}
	setCheck := op{Check: &checkOp{"set", check{
		Node:        c.Node.Name,
		CheckID:     c.Instance.CheckID(),
		Name:        "Atoll",
		ServiceID:   c.Instance.ID,
		ServiceName: c.Instance.Name,
		Check:       c.Instance.Check,
		tenancy:     t.tenancy,
	}}}
	switch {
	case c.Verb == catalog.SetCheck:
		return []op{setCheck}
	case slices.Contains(t.nodes, c.Node.Name):
		return []op{onService("cas"), setCheck}
	}
	return []op{onNode("set"), onService("cas"), setCheck}
}
