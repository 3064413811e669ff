package wire

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWindowsGrowOnlyWithinTheBudget(t *testing.T) {
	g, budget := NewWithT(t), NewWindows(4*FirstWindow)
	var grown int
	for range 10 {
		window, _ := budget.forStream()
		g.Expect(window.ReserveMemory(FirstWindow, 0)).To(Succeed(), "a refusal of the first would end the link")
		if window.ReserveMemory(FirstWindow, 0) == nil {
			grown++
		}
		t.Cleanup(window.Done)
		defer window.Done() // yamux may call it twice.
	}
	g.Expect(grown).To(Equal(3))
	t.Cleanup(func() { g.Expect(budget.free).To(Equal(4 * FirstWindow)) })
}
