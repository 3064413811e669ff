package link

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestRedialsBackOffWithJitterAndStayWellWithinALease(t *testing.T) {
	g := NewWithT(t)
	between := func(least, most time.Duration) OmegaMatcher {
		return And(BeNumerically(">=", least), BeNumerically("<=", most))
	}
	usual := redialBackoff(10 * time.Second)

	g.Expect(usual.Pause(0)).To(between(500*time.Millisecond, 750*time.Millisecond))
	g.Expect(usual.Pause(1)).To(between(time.Second, 1500*time.Millisecond))
	g.Expect(usual.Pause(1000)).To(between(2500*time.Millisecond, 3750*time.Millisecond))
	g.Expect(usual.Pause(1000)).NotTo(Equal(usual.Pause(1000)))
	g.Expect(redialBackoff(time.Second).Pause(1000)).To(between(500*time.Millisecond, 750*time.Millisecond))
	g.Expect(redialBackoff(time.Hour).Pause(1000)).To(between(5*time.Second, 7500*time.Millisecond))
}
