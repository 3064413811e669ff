package catalog

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// index has the set's instances by their Service, so that a change of one Service costs only that.
type index struct {
	byService map[types.NamespacedName]map[place]*Instance
	count     int
}

// place is where an instance is in a Catalog.
type place struct{ node, key string }

func (c *Catalog) indexed() *index {
	if c.index == nil {
		c.index = &index{byService: map[types.NamespacedName]map[place]*Instance{}}
		for name, node := range c.Nodes {
			if node == nil {
				continue
			}
			for key, instance := range node.Instances {
				c.reindex(place{name, key}, nil, instance)
			}
		}
	}
	return c.index
}

// reindex notes that one instance has taken the place of another. Either may be nil, or someone else's.
func (c *Catalog) reindex(at place, before, after *Instance) {
	if c.index == nil {
		return
	}
	all := c.index.byService
	if c.Owns(before) {
		c.index.count--
		delete(all[before.Service()], at)
		if len(all[before.Service()]) == 0 {
			delete(all, before.Service())
		}
	}
	if c.Owns(after) {
		c.index.count++
		if all[after.Service()] == nil {
			all[after.Service()] = map[place]*Instance{}
		}
		all[after.Service()][at] = after
	}
}

// OwnOf returns the set's instances of one Service.
func (c *Catalog) OwnOf(service types.NamespacedName) []*Instance {
	return slices.Collect(maps.Values(c.indexed().byService[service]))
}

// CountOwn returns how many instances the set has.
func (c *Catalog) CountOwn() int { return c.indexed().count }
