package network

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestAMemberThatIsLeftOutLeavesNobodyElseOut(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	NewWithT(t).Expect(Overlaps([]CIDRClaim{
		{"c", at(3), []string{"10.2.0.0/24"}},
		{"b", at(2), []string{"10.1.0.0/16", "10.2.0.0/16"}},
		{"a", at(1), []string{"10.1.1.0/24"}},
	})).To(And(HaveLen(1), HaveKeyWithValue("b", MatchError(ContainSubstring("overlaps one of a")))))
}

func TestThoseWhoStayNeverOverlapInAnyOrder(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 1))
	for range 200 {
		claims := make([]CIDRClaim, 6)
		for i := range claims {
			claims[i] = CIDRClaim{
				ClusterID: fmt.Sprint("c", i),
				JoinedAt:  time.Unix(random.Int64N(3), 0),
				PodCIDRs:  []string{fmt.Sprintf("10.%d.0.0/%d", random.IntN(8), 14+random.IntN(3))},
			}
		}
		leftOut := Overlaps(claims)
		random.Shuffle(len(claims), func(i, j int) { claims[i], claims[j] = claims[j], claims[i] })
		g.Expect(Overlaps(claims)).To(Equal(leftOut))

		var taken []string
		for _, claim := range claims {
			if leftOut[claim.ClusterID] == nil {
				g.Expect(AddressSet(taken).Overlaps(AddressSet(claim.PodCIDRs))).To(BeFalse())
				taken = append(taken, claim.PodCIDRs...)
			}
		}
	}
}
