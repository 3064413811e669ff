package export

import (
	"fmt"
	"math/rand/v2"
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
		g.Expect(DecodeEndpoints(&v1alpha1.Shard{Groups: EncodeEndpoints(endpoints, nil)})).To(ConsistOf(endpoints))
	}
}
