package replicas

import (
	"cmp"
	"slices"
)

// Ports is a set of ports, as ranges in order. Listeners are mostly neighbours, so thousands take a few bytes.
type Ports [][2]int32

// PortsOf returns the set of some ports.
func PortsOf(ports []int32) (set Ports) {
	for _, port := range slices.Sorted(slices.Values(ports)) {
		if last := len(set) - 1; last >= 0 && port <= set[last][1]+1 {
			set[last][1] = port
		} else {
			set = append(set, [2]int32{port, port})
		}
	}
	return set
}

// Has reports whether a port is in the set.
func (p Ports) Has(port int32) bool {
	i, _ := slices.BinarySearchFunc(p, port, func(r [2]int32, port int32) int { return cmp.Compare(r[1], port) })
	return i < len(p) && p[i][0] <= port
}
