package integration

import (
	"context"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// logOf returns the lines that a process logs from now on.
func logOf(p *sandbox.Process) func() []string {
	read := func() string {
		all, err := os.ReadFile(p.Log())
		Expect(err).NotTo(HaveOccurred())
		return string(all)
	}
	start := len(read())
	return func() []string { return strings.Split(read()[start:], "\n") }
}

// linkedCache is a leader cache of a Namespace of its own, in which only the spec writes.
type linkedCache struct {
	*leadercache.Cache
	link *harness.Link
}

// newLinkedCache returns a cache that has seen one heartbeat.
func newLinkedCache() linkedCache {
	GinkgoHelper()
	link, config, err := set.LinkToLeader()
	Expect(err).NotTo(HaveOccurred())
	caches := &leadercache.InCluster{Config: config, Namespace: inNewNamespace(leader).Namespace}
	caches.Watch(&v1alpha1.MemberCluster{}, enqueue.Singleton)
	caches.Watch(&v1alpha1.ResourceExport{}, enqueue.Singleton)
	caches.Watch(&coordinationv1.Lease{}, enqueue.Singleton)
	cache, err := caches.Connect(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cache.Close)

	c := linkedCache{Cache: cache, link: link}
	Expect(c.lease().Create(ctx, &coordinationv1.Lease{})).To(Succeed())
	c.expectToSee(c.renew())
	return c
}

func (c linkedCache) lease() object[coordinationv1.Lease, *coordinationv1.Lease] {
	return in[coordinationv1.Lease](leader, c.Namespace, "east")
}

// renew writes the Lease as another replica would, and returns the revision.
func (c linkedCache) renew() int {
	GinkgoHelper()
	c.lease().edit(func(l *coordinationv1.Lease) { l.Spec.RenewTime = new(metav1.NowMicro()) })
	return revisionOf(c.lease().get())
}

// cached is for Eventually: the revision of the cache's Lease, or 0.
func (c linkedCache) cached() (int, error) {
	cached, err := kube.Get[coordinationv1.Lease](ctx, c, c.lease().Key)
	return revisionOf(kube.OrNew(cached)), err
}

func (c linkedCache) expectToSee(revision int) {
	GinkgoHelper()
	Eventually(c.cached).Should(Equal(revision))
}

func revisionOf(obj metav1.Object) int {
	revision, _ := strconv.Atoi(obj.GetResourceVersion())
	return revision
}

var _ = Describe("When the connection to the leader closes", func() {
	It("a member resumes its watches, and misses nothing", func() {
		quiet() // The removal of what other specs withdrew would cost a list.
		cart := newService()
		cart.serve(east, 1)
		logged := logOf(west.Controllers[0])

		set.Links["west"].Silence()
		DeferCleanup(set.Links["west"].Mend)
		before := cart.shard(east, "a").get()
		cart.scale(east, 5, 2)
		Eventually(cart.shard(east, "a").read).ShouldNot(HaveField("Generation", before.Generation))
		set.Links["west"].Drop()
		Eventually(cart.routed(west)).Should(ConsistOf(pods(east, 5, 2)))
		cart.serve(west, 1)
		Expect(logged()).To(ContainElement(say("resuming the watches")))
		Expect(logged()).NotTo(ContainElement(say("Reconnecting")))
	})

	It("a cache resumes although its checkpoint has been written over, and tells of the gap", func() {
		c := newLinkedCache()
		Expect(c.LastGap()).To(BeZero())
		c.link.Silence()
		missed := c.renew()
		c.link.Drop()
		c.expectToSee(missed)
		c.expectToSee(c.renew())
		Expect(c.Err()).NotTo(HaveOccurred())
		Expect(c.LastGap()).NotTo(BeZero())
	})

	It("a cache ends if it stays away, if it keeps closing, or if it last saw a deletion", func() {
		away, flapping, deleted := newLinkedCache(), newLinkedCache(), newLinkedCache()
		deleted.lease().remove()
		deleted.expectToSee(0)

		deleted.link.Drop()
		away.link.Cut()
		Eventually(func() error {
			flapping.link.Drop()
			return flapping.Err()
		}).WithPolling(300 * time.Millisecond).Should(MatchError(leadercache.ErrDisconnected))
		Eventually(away.Err, time.Second).Should(MatchError(context.DeadlineExceeded))
		Expect(deleted.Err()).To(MatchError(ContainSubstring("deletion")))
	})

	It("a cache ends if a restore undid an event or its own write, though revisions have grown", early, func() {
		watcher, writer := newLinkedCache(), newLinkedCache()
		Expect(set.BackUp()).To(Succeed())
		// More writes than a starting API server makes, or it would refuse the watches by itself, as too old.
		for range 50 {
			watcher.renew()
		}
		watcher.expectToSee(watcher.renew())
		unwatched := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: writer.Namespace, Name: "lost"}}
		Expect(writer.Create(ctx, unwatched)).To(Succeed())

		// The caches learn that their connections are gone only when all is ready for them.
		watcher.link.Silence()
		writer.link.Silence()
		Expect(set.Restore(ctx)).To(Succeed())
		Eventually(watcher.renew).WithPolling(time.Millisecond).Should(BeNumerically(">", revisionOf(unwatched)))
		for _, c := range []linkedCache{watcher, writer} {
			c.link.Drop()
			Eventually(c.Err).Should(MatchError(leadercache.ErrRestored))
		}
	})
})

var _ = Describe("While an API server is down", func() {
	It("no controller repeats a line of its log", slow, func() {
		ofLeader, ofEast, ofWest := logOf(leader.Controllers[0]), logOf(east.Controllers[0]), logOf(west.Controllers[0])
		repeats := func() (repeated []map[string]any) {
			for _, lines := range [][]string{ofLeader(), ofEast(), ofWest()} {
				seen := map[string]bool{}
				for _, line := range lines {
					var fields map[string]any
					if json.Unmarshal([]byte(line), &fields) != nil {
						continue
					}
					delete(fields, "ts")
					delete(fields, "reconcileID")
					text, _ := json.Marshal(fields)
					if seen[string(text)] {
						repeated = append(repeated, fields)
					}
					seen[string(text)] = true
				}
			}
			return repeated
		}

		start := kill(leader.APIServer, east.APIServer)
		// A little less than the elected replicas wait before they end, and start a new log.
		Consistently(repeats, 8*time.Second, time.Second).Should(BeEmpty())
		Expect(ofLeader()).To(ContainElement(say("Cannot list the leader", "connection refused")))
		start()
		Eventually(ofLeader).Should(ContainElement(say("Listed the leader")))
	})
})
