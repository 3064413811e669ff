package withdrawal

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
)

// ledgerOf returns a Ledger whose publisher has the requests that *requests names at the time.
func ledgerOf(requests *[]string) *Ledger[string] {
	l := NewLedger[string]()
	l.Expect(func(context.Context) []string { return *requests })
	return l
}

func mayConfirm(l *Ledger[string], connection uint64) bool {
	_, complete := l.Roster(context.Background(), connection)
	return complete
}

func TestTheRosterHasWhatEachRequestLastWanted(t *testing.T) {
	l := NewLedger[string]()
	l.Want("cart", []string{"cart", "cart-1"})
	l.Want("cart", []string{"cart", "cart-2"})
	l.Want("till", []string{"till"})
	l.Want("gateway", []string{"gateway"})
	l.Want("till", nil)

	roster, _ := l.Roster(t.Context(), 1)
	NewWithT(t).Expect(roster).To(ConsistOf("cart", "cart-2", "gateway"))
}

func TestAnOwnerConfirmsOnlyOnceItHasTriedEveryRequest(t *testing.T) {
	g := NewWithT(t)
	l := ledgerOf(&[]string{"cart", "till"})
	l.Tried(1, "cart")
	g.Expect(mayConfirm(l, 1)).To(BeFalse())
	l.Tried(1, "till")
	g.Expect(mayConfirm(l, 1)).To(BeTrue())
}

func TestChurnDoesNotDelayTheFirstConfirmation(t *testing.T) {
	g := NewWithT(t)
	requests := []string{"cart"}
	l := ledgerOf(&requests)
	g.Expect(mayConfirm(l, 1)).To(BeFalse())

	requests = append(requests, "till")
	l.Tried(1, "cart")
	g.Expect(mayConfirm(l, 1)).To(BeTrue())
}

func TestARequestThatHasGoneIsNotWaitedFor(t *testing.T) {
	g := NewWithT(t)
	requests := []string{"cart", "till"}
	l := ledgerOf(&requests)
	g.Expect(mayConfirm(l, 1)).To(BeFalse())

	requests = []string{"cart"}
	g.Expect(mayConfirm(l, 1)).To(BeFalse())
	l.Tried(1, "cart")
	g.Expect(mayConfirm(l, 1)).To(BeTrue())
}

func TestEveryRequestIsTriedAgainThroughANewConnection(t *testing.T) {
	g := NewWithT(t)
	l := ledgerOf(&[]string{"cart"})
	l.Tried(1, "cart")
	g.Expect(mayConfirm(l, 1)).To(BeTrue())
	g.Expect(mayConfirm(l, 2)).To(BeFalse())

	l.Tried(1, "cart")
	g.Expect(mayConfirm(l, 2)).To(BeFalse(), "a late attempt through the old connection does not count")
	l.Tried(2, "cart")
	g.Expect(mayConfirm(l, 2)).To(BeTrue())
	g.Expect(mayConfirm(l, 1)).To(BeFalse(), "the old connection confirms nothing")
}
