package export

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestEndpointsSurviveTheShard(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(3, 3))
	coin := func() *bool { return new(random.IntN(2) == 0) }
	for range 50 {
		endpoints := make([]discoveryv1.Endpoint, 1+random.IntN(12))
		for i := range endpoints {
			endpoints[i] = discoveryv1.Endpoint{
				Addresses:  []string{fmt.Sprint("10.0.0.", i), "10.0.1.1"}[:1+random.IntN(2)],
				Conditions: discoveryv1.EndpointConditions{Ready: coin(), Serving: coin(), Terminating: coin()},
				Hostname:   []*string{nil, new(fmt.Sprint("pod-", i))}[random.IntN(2)],
				Zone:       []*string{nil, new("a")}[random.IntN(2)],
			}
		}
		g.Expect(DecodeEndpoints(&v1alpha1.Shard{Groups: EncodeEndpoints(endpoints)})).To(ConsistOf(endpoints))
	}
}

func TestNoOrderOfWritesLosesAnEndpointThatStays(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(4, 4))
	const shardCount, absent = 4, 4
	for range 500 {
		changes, staying := make([]Write, shardCount), []string{}
		for n := range 8 {
			e := discoveryv1.Endpoint{Addresses: []string{fmt.Sprint(n)}}
			from, to := random.IntN(shardCount+1), random.IntN(shardCount+1)
			if from != absent {
				changes[from].Before = append(changes[from].Before, e)
			}
			if to != absent {
				changes[to].After = append(changes[to].After, e)
			}
			if from != absent && to != absent {
				staying = append(staying, e.Addresses[0])
			}
		}
		state, want := map[string][]discoveryv1.Endpoint{}, map[string][]discoveryv1.Endpoint{}
		for i := range changes {
			c := &changes[i]
			c.Name, c.EndsTraffic = fmt.Sprint(i), len(c.Before) > 0 && len(c.After) == 0
			state[c.Name], want[c.Name] = c.Before, c.After
		}
		before := slices.ContainsFunc(changes, func(c Write) bool { return len(c.Before) > 0 })
		after := slices.ContainsFunc(changes, func(c Write) bool { return len(c.After) > 0 })

		for _, write := range OrderWrites(changes) {
			state[write.Name] = write.After
			var present []string
			for _, endpoints := range state {
				for _, e := range endpoints {
					present = append(present, e.Addresses[0])
				}
			}
			g.Expect(present).To(ContainElements(staying))
			g.Expect(len(present) > 0 || !before || !after).To(BeTrue(), "there was a moment without endpoints")
		}
		g.Expect(state).To(Equal(want))
	}
}
