package ingress

import (
	"maps"
	"slices"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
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
}

// NewTable returns an empty one, for the agent of a Node.
func NewTable(node string) *Table {
	return &Table{
		node:     node,
		bySlice:  map[types.NamespacedName][]Opening{},
		holders:  map[Opening]int{},
		closing:  map[Opening]time.Time{},
		receipts: map[types.NamespacedName]string{},
	}
}

// Set takes in a slice, which is nil if it is gone or not exported. It returns what has to be opened.
func (t *Table) Set(key types.NamespacedName, slice *discoveryv1.EndpointSlice, now time.Time) (opened []Opening) {
	before := t.bySlice[key]
	delete(t.bySlice, key)
	delete(t.receipts, key)
	if slice != nil {
		opened = t.add(key, slice)
	}
	for _, o := range before {
		t.holders[o]--
		if t.holders[o] == 0 {
			t.closing[o] = now.Add(CloseAfter)
		}
	}
	return opened
}

func (t *Table) add(key types.NamespacedName, slice *discoveryv1.EndpointSlice) (opened []Opening) {
	var all []Opening
	for i := range slice.Endpoints {
		all = append(all, openingsOf(slice, &slice.Endpoints[i])...)
	}
	t.bySlice[key] = all
	for _, o := range all {
		if _, isOpen := t.holders[o]; !isOpen {
			opened = append(opened, o)
		}
		t.holders[o]++
		delete(t.closing, o)
	}
	if r := receipt(slice, t.node); r != "" {
		t.receipts[key] = r
	}
	return opened
}

// Expire returns what has to be closed by now.
func (t *Table) Expire(now time.Time) (closed []Opening) {
	for o, due := range t.closing {
		if !now.Before(due) {
			closed = append(closed, o)
			delete(t.closing, o)
			delete(t.holders, o)
		}
	}
	return closed
}

// Receipts returns the value of the annotation atoll.dev/opened.
func (t *Table) Receipts() string {
	return strings.Join(slices.Compact(slices.Sorted(maps.Values(t.receipts))), ",")
}
