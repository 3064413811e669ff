package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Verb is what a Change does.
type Verb string

// The values of Verb.
const (
	SetNode    Verb = "set-node"
	Register   Verb = "register"
	SetCheck   Verb = "set-check"
	Deregister Verb = "deregister"
	DeleteNode Verb = "delete-node"
)

// Change is one step that is made whole or not at all.
type Change struct {
	Verb Verb
	Node *Node
	// Instance is nil in a Change to the Node. Its ModifyIndex is that of the existing one, or zero.
	Instance *Instance
}

func (c Change) String() string {
	switch c.Verb {
	case Register, SetCheck:
		return fmt.Sprintf("%s %s on %s: %s", c.Verb, c.Instance.ID, c.Node.Name, c.Instance.Check.Status)
	case Deregister:
		return fmt.Sprintf("%s %s on %s", c.Verb, c.Instance.ID, c.Node.Name)
	}
	return fmt.Sprintf("%s %s", c.Verb, c.Node.Name)
}

// phase orders changes, by their verb or the health that they set: traffic has its new place before it loses the old.
var phase = map[string]int{
	string(SetNode):    0,
	Passing:            1,
	Warning:            2,
	Critical:           3,
	string(Deregister): 4,
	string(DeleteNode): 5,
}

func (c Change) phase() int {
	if c.Verb == Register || c.Verb == SetCheck {
		return phase[c.Instance.Check.Status]
	}
	return phase[string(c.Verb)]
}

// Plan returns the changes that make c hold what wanted does, in order. It leaves alone all that is not the set's.
func (c *Catalog) Plan(wanted *Catalog) ([]Change, []*problem.Problem) {
	changes, problems := c.additions(wanted)
	for name, existing := range c.Nodes {
		if c.ownsNode(existing) {
			changes = append(changes, c.removals(existing, wanted.Nodes[name])...)
		}
	}
	slices.SortFunc(changes, compareChanges)
	return changes, problems
}

// PlanFor is Plan where wanted has only some Services. It removes no other's instance, and no node.
func (c *Catalog) PlanFor(services sets.Set[types.NamespacedName], wanted *Catalog) ([]Change, []*problem.Problem) {
	changes, problems := c.additions(wanted)
	for service := range services {
		for at, instance := range c.indexed().byService[service] {
			if ptr.Deref(wanted.Nodes[at.node], Node{}).Instances[at.key] == nil {
				changes = append(changes, Change{Deregister, c.Nodes[at.node], instance})
			}
		}
	}
	slices.SortFunc(changes, compareChanges)
	return changes, problems
}

// additions returns the changes that add or update something.
func (c *Catalog) additions(wanted *Catalog) (changes []Change, problems []*problem.Problem) {
	for name, node := range wanted.Nodes {
		existing := c.Nodes[name]
		if existing != nil && !c.ownsNode(existing) {
			problems = append(problems, c.taken("node "+name))
			continue
		}
		if existing == nil || !maps.Equal(existing.Meta, node.Meta) {
			changes = append(changes, Change{Verb: SetNode, Node: node})
		}
		for id, instance := range node.Instances {
			current := ptr.Deref(existing, Node{}).Instances[id]
			if current != nil {
				instance.ID = current.ID // Its case may differ.
			}
			switch {
			case current == nil:
				changes = append(changes, Change{Register, node, instance})
			case !c.Owns(current):
				problems = append(problems, c.taken("instance "+id+" on "+name))
			case !instance.sameEntry(current):
				instance.ModifyIndex = current.ModifyIndex
				changes = append(changes, Change{Register, node, instance})
			case instance.Check != current.Check:
				changes = append(changes, Change{SetCheck, node, instance})
			}
		}
	}
	return changes, problems
}

func compareChanges(a, b Change) int {
	return cmp.Or(
		cmp.Compare(a.phase(), b.phase()),
		cmp.Compare(a.Node.Name, b.Node.Name),
		cmp.Compare(ptr.Deref(a.Instance, Instance{}).ID, ptr.Deref(b.Instance, Instance{}).ID),
	)
}

// removals spares a node that has others' instances: they would go with it.
func (c *Catalog) removals(existing, wanted *Node) (changes []Change) {
	for id, instance := range existing.Instances {
		if c.Owns(instance) && (wanted == nil || wanted.Instances[id] == nil) {
			changes = append(changes, Change{Deregister, existing, instance})
		}
	}
	if wanted == nil && len(changes) == len(existing.Instances) && existing.Meta[MetaSet] == c.Set {
		changes = append(changes, Change{Verb: DeleteNode, Node: existing})
	}
	return changes
}

func (c *Catalog) taken(what string) *problem.Problem {
	return problem.New(v1alpha1.ReasonNameTaken,
		"Consul's %s is someone else's, since it lacks the meta %s=%s: deregister it to let Atoll use the name",
		what, MetaSet, c.Set)
}

// Note makes c show a Change that Consul has taken. A registered instance has its new ModifyIndex.
func (c *Catalog) Note(change Change) {
	name := change.Node.Name
	if c.Nodes[name] == nil {
		c.Nodes[name] = &Node{Name: name, Instances: map[string]*Instance{}}
	}
	switch node := c.Nodes[name]; change.Verb {
	case SetNode:
		node.Meta = maps.Clone(change.Node.Meta)
	case Register:
		key := change.Instance.Key()
		c.reindex(place{name, key}, node.Instances[key], change.Instance)
		node.Instances[key] = change.Instance
	case SetCheck:
		if instance := node.Instances[change.Instance.Key()]; instance != nil { // Someone may have removed it since.
			instance.Check = change.Instance.Check
		}
	case Deregister:
		key := change.Instance.Key()
		c.reindex(place{name, key}, node.Instances[key], nil)
		delete(node.Instances, key)
	case DeleteNode:
		c.Nodes[name], c.index = nil, nil
	}
}

// Same reports whether two catalogs have the same nodes, and the same versions of the same instances.
func (c *Catalog) Same(other *Catalog) bool {
	sameVersion := func(a, b *Instance) bool { return a.ModifyIndex == b.ModifyIndex && a.Check == b.Check }
	return maps.EqualFunc(c.Nodes, other.Nodes, func(a, b *Node) bool {
		if a == nil || b == nil {
			return a == b
		}
		return maps.Equal(a.Meta, b.Meta) && maps.EqualFunc(a.Instances, b.Instances, sameVersion)
	})
}
