package dataplane

import (
	"testing"

	. "github.com/onsi/gomega"
)

func itself(name string) string { return name }

func TestEachCandidateIsFirstAsOftenAsItsWeightSays(t *testing.T) {
	first := map[string]int{}
	for client := range uint64(10_000) {
		first[inOrder(map[string]int{"east": 7, "west": 2, "north": 1}, itself, client+1)[0]]++
	}
	NewWithT(t).Expect(first).To(And(
		HaveKeyWithValue("east", BeNumerically("~", 7000, 200)),
		HaveKeyWithValue("west", BeNumerically("~", 2000, 200)),
		HaveKeyWithValue("north", BeNumerically("~", 1000, 200))))
}

func TestACandidateThatComesMovesNoClientBetweenTheOthers(t *testing.T) {
	for client := range uint64(1000) {
		before := inOrder(map[string]int{"east": 1, "west": 1}, itself, client+1)[0]
		after := inOrder(map[string]int{"east": 1, "west": 1, "north": 1}, itself, client+1)[0]
		NewWithT(t).Expect(after).To(BeElementOf(before, "north"))
	}
}
