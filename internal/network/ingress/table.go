package ingress

import (
	"maps"
	"slices"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/internal/access"
)

// CloseAfter is how long an Opening outlasts its export. Peers need a moment to
// stop sending, and an endpoint that moves between slices may be in neither.
const CloseAfter = 5 * time.Second

// Table has the openings of a member, as one Node sees them. A change costs as much as its slice, whatever the rest.
type Table struct {
	node    string
	bySlice map[types.NamespacedName][]Opening
	// holders counts the slices that have each Opening. One that has none left is in closing, until a time.
	holders  map[Opening]int
	closing  map[Opening]time.Time
	receipts map[types.NamespacedName]string
	// limits has those holders of an Opening that do not admit everyone, by their slices.
	limits map[Opening]map[types.NamespacedName]limit
}

// NewTable returns an empty one, for the agent of a Node.
func NewTable(node string) *Table {
	return &Table{
		node:     node,
		bySlice:  map[types.NamespacedName][]Opening{},
		holders:  map[Opening]int{},
		closing:  map[Opening]time.Time{},
		limits:   map[Opening]map[types.NamespacedName]limit{},
		receipts: map[types.NamespacedName]string{},
	}
}

// Set takes in a slice, which is nil if it is gone or not exported, with the Rule of its Service.
// It returns what has to be opened, once the Restrictions are in force.
func (t *Table) Set(
	key types.NamespacedName, slice *discoveryv1.EndpointSlice, rule *access.Rule, now time.Time,
) (opened []Opening) {
	t.remove(key, now)
	if slice == nil {
		return nil
	}
	t.bySlice[key] = t.openingsIn(slice, rule)
	service := types.NamespacedName{Namespace: key.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
	for _, o := range t.bySlice[key] {
		holders, isOpen := t.holders[o]
		if !isOpen {
			opened = append(opened, o)
		}
		if holders == 0 {
			delete(t.limits, o)
		}
		t.holders[o]++
		delete(t.closing, o)
		if !rule.AdmitsEveryone() {
			t.addLimit(o, key, limit{service, rule})
		}
	}
	if r := receipt(slice, t.node); r != "" {
		t.receipts[key] = r
	}
	return opened
}

// openingsIn returns each once. Under a Rule it leaves those on other Nodes closed, so that this one has few to
// restrict.
func (t *Table) openingsIn(slice *discoveryv1.EndpointSlice, rule *access.Rule) []Opening {
	all := sets.New[Opening]()
	for i := range slice.Endpoints {
		if e := &slice.Endpoints[i]; rule.AdmitsEveryone() || ptr.Deref(e.NodeName, t.node) == t.node {
			all.Insert(openingsOf(slice, e)...)
		}
	}
	return all.UnsortedList()
}

func (t *Table) addLimit(o Opening, slice types.NamespacedName, l limit) {
	if t.limits[o] == nil {
		t.limits[o] = map[types.NamespacedName]limit{}
	}
	t.limits[o][slice] = l
}

// remove takes a slice out. An Opening that is then closing keeps its last limit.
func (t *Table) remove(key types.NamespacedName, now time.Time) {
	for _, o := range t.bySlice[key] {
		t.holders[o]--
		if t.holders[o] == 0 {
			t.closing[o] = now.Add(CloseAfter)
			continue
		}
		delete(t.limits[o], key)
		if len(t.limits[o]) == 0 {
			delete(t.limits, o)
		}
	}
	delete(t.bySlice, key)
	delete(t.receipts, key)
}

// Expire returns what has to be closed by now.
func (t *Table) Expire(now time.Time) (closed []Opening) {
	for o, due := range t.closing {
		if !now.Before(due) {
			closed = append(closed, o)
			delete(t.closing, o)
			delete(t.holders, o)
			delete(t.limits, o)
		}
	}
	return closed
}

// Receipts returns the value of the annotation atoll.dev/opened.
func (t *Table) Receipts() string {
	return strings.Join(slices.Compact(slices.Sorted(maps.Values(t.receipts))), ",")
}
