//go:build slow

package registry

import (
	"context"
	"flag"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
)

var (
	crowd    = flag.Int("crowd", 1000, "how many records must outlast an outage of the API server")
	crowdTTL = flag.Duration("crowd-ttl", 30*time.Second, "their TTL, in which each is written three times")
)

func TestACrowdOutlastsAnOutage(t *testing.T) {
	k := newCaller(t, east, "crowd")
	k.SetDefaultEventuallyTimeout(10 * time.Minute)
	keeping, stop := context.WithCancel(ctx)
	defer stop()
	var registered, lost atomic.Int64
	for n := range *crowd {
		record := k.record(n)
		record.Service, record.Addresses = "none", []string{address(1)}
		var uid string
		go k.Keep(keeping, record, *crowdTTL, func(stored *rpc.Record, err error) { //nolint:errcheck // It is counted.
			if err != nil || stored.GetUid() == uid {
				return
			}
			if uid == "" {
				registered.Add(1)
			} else {
				lost.Add(1)
			}
			uid = stored.GetUid()
		})
		time.Sleep(4 * time.Millisecond) // Hosts do not all start at once.
	}
	k.Eventually(registered.Load).Should(BeEquivalentTo(*crowd))

	deleted := set.Writes()
	start := k.kill(t, east.APIServer)
	k.Consistently(lost.Load, *crowdTTL+5*time.Second).Should(BeZero())
	start()
	k.Consistently(lost.Load, *crowdTTL*2).Should(BeZero())
	k.Expect(deleted()).NotTo(ContainElement(HavePrefix("east delete leasedendpoints")))
}
