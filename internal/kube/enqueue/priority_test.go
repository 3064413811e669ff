package enqueue

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestAResyncBeginsWithTheServicesThatAreBehind(t *testing.T) {
	isPublished := func(req reconcile.Request) bool { return req.Name != "new" }
	isBehind := func(req reconcile.Request) bool { return strings.HasPrefix(req.Name, "behind") }
	options := BehindFirst(ServiceOptions(isPublished), isBehind)
	q := options.NewQueue("", options.RateLimiter)
	defer q.ShutDown()
	for _, name := range []string{"new", "settled", "behind"} {
		AtLowPriority(q, Named(name)...)
	}
	q.Add(Named("changed")[0])

	g := NewWithT(t)
	g.Eventually(q.Len).Should(Equal(4))
	var order []string
	for range 4 {
		req, _ := q.Get()
		order = append(order, req.Name)
	}
	g.Expect(order).To(Equal([]string{"behind", "changed", "settled", "new"}))
}
