package dataplane

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
)

// affinityOf returns the key that stands for a client.
func affinityOf(clusterID string, client netip.Addr) uint64 {
	sum := sha256.Sum256([]byte(clusterID + "/" + client.String()))
	return binary.BigEndian.Uint64(sum[:]) | 1 // Zero is for no affinity.
}

// inOrder returns the candidates in the order in which to try them. Each is first as often as its weight says.
//
// It is rendezvous hashing: every replica gives a client the same order, and a candidate that comes
// or goes moves no client between the others. Without an affinity, the order is random.
func inOrder[T comparable](weights map[T]int, name func(T) string, affinity uint64) []T {
	if affinity == 0 {
		affinity = rand.Uint64()
	}
	type scored struct {
		candidate T
		score     float64
	}
	all := make([]scored, 0, len(weights))
	for candidate, weight := range weights {
		hash := fnv.New64a()
		hash.Write([]byte(name(candidate)))
		draw := rand.NewPCG(affinity, hash.Sum64()).Uint64()
		uniform := (float64(draw>>11) + 1) / (1 << 53)
		all = append(all, scored{candidate, -math.Log(uniform) / float64(weight)})
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Compare(a.score, b.score) })

	ordered := make([]T, len(all))
	for i := range all {
		ordered[i] = all[i].candidate
	}
	return ordered
}
