package errorlog

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
)

func TestAnErrorIsLoggedOnceAndAgainOnAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		lines := make(chan string, 1000)
		logger := Once(funcr.New(func(_, line string) { lines <- line }, funcr.Options{}))
		logged := func() (all []string) {
			synctest.Wait()
			for len(lines) > 0 {
				all = append(all, <-lines)
			}
			return all
		}
		fail := func(name string, attempt int, cause string) {
			err := fmt.Errorf(`Get "https://leader/leases?timeoutSeconds=%d": read tcp 10.0.0.1:%d->10.0.0.2:443: %s`,
				300+attempt, 40000+attempt, cause)
			logger.WithValues("name", name, "reconcileID", attempt).Error(err, "Reconciler error")
		}

		for attempt := range 240 {
			fail("cart", attempt, "connection reset")
			time.Sleep(time.Second / 2)
		}
		g.Expect(logged()).To(HaveExactElements(ContainSubstring("connection reset")))

		fail("cart", 0, "timeout")
		fail("db", 0, "connection reset")
		logger.WithName("election").Error(errors.New("timeout"), "Cannot renew")
		logger.WithName("events").Error(errors.New("timeout"), "Cannot renew")
		g.Expect(logged()).To(HaveLen(4), "another cause, object or logger is news")

		logger.Info("Member changed state")
		logger.Info("Member changed state")
		g.Expect(logged()).To(HaveLen(2), "what is no error always passes")

		time.Sleep(overAfter)
		g.Expect(logged()).To(HaveExactElements(MatchRegexp(`stopped recurring.*"cart".*"times"=240`)))
		fail("cart", 0, "connection reset")
		g.Expect(logged()).To(HaveLen(1), "the next outage is news")
	})
}
