package network

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

const port = v1alpha1.DefaultTunnelPort

// key returns a WireGuard key. The last characters A to D all spell the same one.
func key(first, last string) string { return first + strings.Repeat("A", 41) + last + "=" }

// settled returns the Claim of a member that holds what it asks for.
func settled(id, cidr string, gateway v1alpha1.Gateway) Claim {
	cidrs := []string{cidr}
	return Claim{
		ClusterID: id, Version: "1", PodCIDRs: cidrs, Gateway: &gateway,
		Held: v1alpha1.Grant{PodCIDRs: cidrs}.WithGateway(gateway),
	}
}

// eastAndWest are in the order in which they joined.
func eastAndWest() (east, west Claim) {
	return settled("east", "10.1.0.0/16", v1alpha1.Gateway{GatewayIP: "192.0.2.1", PublicKey: key("E", "A")}),
		settled("west", "10.2.0.0/16", v1alpha1.Gateway{GatewayIP: "2001:db8::2", PublicKey: key("W", "A")})
}

func TestWhichPodCIDRsAnEarlierMemberGets(t *testing.T) {
	const own = "10.1.0.0/16"
	for sentence, c := range map[string]struct{ asks, allowed, gets, reason string }{
		"a free range":                 {asks: own + " 10.9.0.0/16", gets: own + " 10.9.0.0/16"},
		"a wider one that is free":     {asks: "10.0.0.0/15", gets: "10.0.0.0/15"},
		"a narrower one":               {asks: "10.1.7.9/24", gets: "10.1.7.0/24"},
		"its own, while it tells none": {gets: own},
		"no more, for a typo":          {asks: "0.0.0.0/0", gets: own, reason: "PodCIDROverlap"},
		"no more, for widening":        {asks: "10.0.0.0/14", gets: own, reason: "PodCIDROverlap"},
		"all but what is taken": {
			asks: "10.2.7.0/24 10.9.0.0/16", gets: "10.9.0.0/16", reason: "PodCIDROverlap",
		},
		"none, if all are taken": {asks: "10.2.7.0/24", reason: "PodCIDROverlap"},
		"not another's Nodes":    {asks: own + " 2001:db8::/64", gets: own, reason: "PodCIDROverlap"},
		"nothing link-local":     {asks: own + " 169.254.20.0/24", gets: own, reason: "PodCIDRNotAllowed"},
		"what is allowed of a wide range": {
			asks: "10.0.0.0/8", allowed: own + " 10.9.0.0/16", gets: own + " 10.9.0.0/16", reason: "PodCIDRNotAllowed",
		},
		"less than it held, once it is bounded": {
			asks: own, allowed: "10.1.0.0/17", gets: "10.1.0.0/17", reason: "PodCIDRNotAllowed",
		},
		"not another's, even if it is allowed": {
			asks: own + " 10.2.0.0/16", allowed: "10.0.0.0/8", gets: own, reason: "PodCIDROverlap",
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			east, west := eastAndWest()
			east.PodCIDRs, east.Allowed = strings.Fields(c.asks), strings.Fields(c.allowed)
			decisions := Grant([]Claim{east, west}, port)
			g.Expect(strings.Join(decisions["east"].Grant.PodCIDRs, " ")).To(Equal(c.gets))
			g.Expect(cmp.Or(decisions["east"].RefusedCIDRs, &problem.Problem{}).Reason).To(Equal(c.reason))
			g.Expect(decisions["east"].LeftOut()).To(Equal(c.gets == ""))
			g.Expect(decisions["west"]).To(Equal(Decision{Grant: west.Held}))
		})
	}
}

func TestWhichGatewayAnEarlierMemberGets(t *testing.T) {
	for sentence, c := range map[string]struct {
		asks    v1alpha1.Gateway
		refusal string
	}{
		"a free one":                  {asks: v1alpha1.Gateway{GatewayIP: "192.0.2.9", PublicKey: key("N", "A")}},
		"one with no key yet":         {asks: v1alpha1.Gateway{GatewayIP: "192.0.2.9"}},
		"another port behind one NAT": {asks: v1alpha1.Gateway{GatewayIP: "2001:db8::2", Port: 4500}},
		"one in its own range":        {asks: v1alpha1.Gateway{GatewayIP: "10.1.0.5"}},
		"not another's address":       {v1alpha1.Gateway{GatewayIP: "2001:db8::2"}, "which west holds"},
		"nor with the port written":   {v1alpha1.Gateway{GatewayIP: "2001:db8::2", Port: port}, "which west holds"},
		"nor spelled otherwise":       {v1alpha1.Gateway{GatewayIP: "2001:DB8:0::2"}, "which west holds"},
		"not another's Pod":           {v1alpha1.Gateway{GatewayIP: "10.2.0.5"}, "in the Pod CIDRs of west"},
		"not another's key": {
			v1alpha1.Gateway{GatewayIP: "192.0.2.1", PublicKey: key("W", "A")}, "key that west holds",
		},
		"nor that spelled otherwise": {
			v1alpha1.Gateway{GatewayIP: "192.0.2.1", PublicKey: key("W", "B")}, "key that west holds",
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			east, west := eastAndWest()
			east.Gateway = &c.asks
			decisions := Grant([]Claim{east, west}, port)
			if c.refusal == "" {
				g.Expect(decisions["east"]).To(Equal(Decision{Grant: east.Held.WithGateway(c.asks)}))
			} else {
				g.Expect(decisions["east"].RefusedGateway).To(MatchError(ContainSubstring(c.refusal)))
			}
			g.Expect(decisions["west"]).To(Equal(Decision{Grant: west.Held}))
		})
	}
}

func TestTwoMembersSwapGateways(t *testing.T) {
	east, west := eastAndWest()
	east.Gateway, west.Gateway = west.Gateway, east.Gateway
	NewWithT(t).Expect(Grant([]Claim{east, west}, port)).To(Equal(map[string]Decision{
		"east": {Grant: east.Held.WithGateway(*east.Gateway)},
		"west": {Grant: west.Held.WithGateway(*west.Gateway)},
	}))
}

func TestTheFirstToAskGetsWhatIsFree(t *testing.T) {
	g := NewWithT(t)
	east, west := eastAndWest()
	east.Version, west.Version = "10", "9"
	west.PodCIDRs, west.Gateway = []string{"10.9.0.0/16"}, &v1alpha1.Gateway{GatewayIP: "192.0.2.9"}
	east.PodCIDRs, east.Gateway = west.PodCIDRs, west.Gateway
	decisions := Grant([]Claim{east, west}, port)
	g.Expect(decisions["west"].Grant).To(Equal(v1alpha1.Grant{PodCIDRs: west.PodCIDRs, GatewayIP: "192.0.2.9"}))
	g.Expect(decisions["east"].Grant).To(BeZero())
}

func TestOfTwoThatHoldOneGatewayTheFirstKeepsIt(t *testing.T) {
	g := NewWithT(t)
	east, _ := eastAndWest()
	west := settled("west", "10.2.0.0/16", *east.Gateway)
	east.Version = "2"
	decisions := Grant([]Claim{east, west}, port)
	g.Expect(decisions["east"]).To(Equal(Decision{Grant: east.Held}))
	g.Expect(decisions["west"].RefusedGateway).To(HaveOccurred())
}

func TestAGatewayThatIsInAnothersRangeAlreadyFailsOverWithinIt(t *testing.T) {
	east, _ := eastAndWest()
	west := settled("west", "10.2.0.0/16", v1alpha1.Gateway{GatewayIP: "10.1.0.5"})
	west.Gateway = &v1alpha1.Gateway{GatewayIP: "10.1.0.6"}
	NewWithT(t).Expect(Grant([]Claim{east, west}, port)).To(Equal(map[string]Decision{
		"east": {Grant: east.Held},
		"west": {Grant: west.Held.WithGateway(*west.Gateway)},
	}))
}

func TestAFailoverDoesNotFreeAMembersNodesForOneThatHasBeenAskingForThem(t *testing.T) {
	g := NewWithT(t)
	east, west := eastAndWest()
	east.PodCIDRs = append(east.PodCIDRs, "2001:db8::/64")
	west.Version, west.Gateway = "2", &v1alpha1.Gateway{GatewayIP: "2001:db8::3"}
	decisions := Grant([]Claim{east, west}, port)
	g.Expect(decisions["west"]).To(Equal(Decision{Grant: west.Held.WithGateway(*west.Gateway)}))
	g.Expect(decisions["east"].Grant).To(Equal(east.Held))
}

func TestARangeIsFreeOnceItsReleaseIsStored(t *testing.T) {
	g := NewWithT(t)
	east, west := eastAndWest()
	east.Gone, west.PodCIDRs = true, east.PodCIDRs
	decisions := Grant([]Claim{east, west}, port)
	g.Expect(decisions["east"]).To(BeZero())
	g.Expect(decisions["west"].LeftOut()).To(BeTrue())

	east.Held = decisions["east"].Grant
	g.Expect(Grant([]Claim{east, west}, port)["west"].Grant.PodCIDRs).To(Equal(east.PodCIDRs))
}

func TestAGrantAlwaysFitsItsSchema(t *testing.T) {
	g := NewWithT(t)
	east, _ := eastAndWest()
	east.PodCIDRs = nil
	for n := range v1alpha1.MaxCIDRs - 1 {
		east.PodCIDRs = append(east.PodCIDRs, fmt.Sprintf("10.1.%d.0/25", n))
		east.Allowed = append(east.Allowed, fmt.Sprintf("10.9.%d.0/25", n))
	}
	east.PodCIDRs, east.Allowed = append(east.PodCIDRs, "10.9.0.0/16"), append(east.Allowed, "10.1.0.0/16")
	decision := Grant([]Claim{east}, port)["east"]
	g.Expect(decision.Grant.PodCIDRs).To(HaveLen(v1alpha1.MaxCIDRs - 1))
	g.Expect(decision.RefusedCIDRs.Reason).To(Equal(v1alpha1.ReasonTooManyCIDRs))
}

// claimAnything draws from so few values that collisions are common.
func claimAnything(random *rand.Rand, c *Claim, version int) {
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	*c = Claim{ClusterID: c.ClusterID, Held: c.Held, Version: fmt.Sprint(version), Gone: random.IntN(12) == 0}
	if c.Gone || random.IntN(8) == 0 {
		return // Its gateway is withdrawn.
	}
	for range random.IntN(4) {
		narrow := fmt.Sprintf("10.%d.0.0/%d", random.IntN(16), 14+random.IntN(4))
		c.PodCIDRs = append(c.PodCIDRs, pick(narrow, narrow, narrow, narrow, "0.0.0.0/0", "192.0.2.0/30", "fd00::/8"))
	}
	if random.IntN(6) == 0 {
		c.Allowed = []string{fmt.Sprintf("10.%d.0.0/13", random.IntN(16))}
	}
	c.Gateway = &v1alpha1.Gateway{
		GatewayIP: fmt.Sprintf(pick("192.0.2.%d", "192.0.2.%d", "10.%d.0.1"), random.IntN(6)),
		Port:      []int32{0, port, 4500}[random.IntN(3)],
		PublicKey: pick("", key(fmt.Sprint(random.IntN(8)), pick("A", "B"))),
	}
}

func TestWhateverOneMemberClaimsNobodyElseLosesAnything(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 8))
			claims := []Claim{{ClusterID: "a"}, {ClusterID: "b"}, {ClusterID: "c"}, {ClusterID: "d"}}
			decisions := Grant(claims, port)
			for step := range 100 {
				claimAnything(random, &claims[0], step+1)
				changed := claims[0].ClusterID
				// What is released in one round is granted in the next.
				for round := range 2 {
					random.Shuffle(len(claims), func(i, j int) { claims[i], claims[j] = claims[j], claims[i] })
					before := decisions
					decisions = Grant(claims, port)
					for i := range claims {
						c := &claims[i]
						c.Held = decisions[c.ClusterID].Grant
						expectWithinItsClaim(g, *c)
						if c.ClusterID != changed || round > 0 {
							expectNoLoss(g, before[c.ClusterID], decisions[c.ClusterID])
						}
					}
					expectNothingShared(g, claims)
				}
			}
		})
	}
}

func expectNoLoss(g Gomega, before, after Decision) {
	g.Expect(cidrsOf(without(AddressSet(before.Grant.PodCIDRs), AddressSet(after.Grant.PodCIDRs)))).To(BeEmpty())
	if before.RefusedCIDRs == nil {
		g.Expect(after.RefusedCIDRs).NotTo(HaveOccurred())
	}
	if before.RefusedGateway == nil {
		g.Expect(after.RefusedGateway).NotTo(HaveOccurred())
		g.Expect(after.Grant.Gateway()).To(Equal(before.Grant.Gateway()))
	}
}

func expectWithinItsClaim(g Gomega, c Claim) {
	for _, bound := range [][]string{c.PodCIDRs, c.Allowed} {
		if len(bound) > 0 {
			g.Expect(cidrsOf(without(AddressSet(c.Held.PodCIDRs), AddressSet(bound)))).To(BeEmpty())
		}
	}
}

func expectNothingShared(g Gomega, claims []Claim) {
	for i, c := range claims {
		for _, other := range slices.Concat(claims[:i], claims[i+1:]) {
			a, b := c.Held, other.Held
			g.Expect(AddressSet(a.PodCIDRs).Overlaps(AddressSet(b.PodCIDRs))).To(BeFalse())
			g.Expect(AddressSet(a.PodCIDRs).Contains(Endpoint(b.Gateway(), port).Addr())).To(BeFalse())
			g.Expect(sameEndpoint(a.Gateway(), b.Gateway(), port)).To(BeFalse())
			g.Expect(SameKey(a.PublicKey, b.PublicKey)).To(BeFalse())
		}
	}
}
