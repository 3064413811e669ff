package proxies

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/network/proxy/replicas"
)

// However long the API server is away, a replica that has not renewed since has had time to.
func TestALeaseRunsOutOnlyAfterItCouldHaveBeenRenewed(t *testing.T) {
	for outage := range 60 {
		g, second := NewWithT(t), 0
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "atoll-system", Name: "proxy.a"}}
		store := fake.NewClientBuilder().WithObjects(lease).Build()
		live := interceptor.NewClient(store, interceptor.Funcs{Get: func(
			ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption,
		) error {
			if second < outage {
				return errors.New("connection refused")
			}
			return c.Get(ctx, key, obj)
		}})
		now := func() time.Time { return time.Unix(int64(second), 0) }
		e := expiry{local: converge.NewCluster(store, live), now: now}

		for ; lease != nil && second < 100; second++ {
			_ = e.look(t.Context(), []coordinationv1.Lease{*lease}, &enqueue.Soonest{}) // It fails during the outage.
			lease, _ = kube.Get[coordinationv1.Lease](t.Context(), store, client.ObjectKeyFromObject(lease))
		}
		deletedAt := time.Duration(second-1) * time.Second
		back := time.Duration(outage) * time.Second
		g.Expect(deletedAt).To(And(
			BeNumerically(">=", max(replicas.LeaseDuration, back+lastChance)),
			BeNumerically("<=", back+replicas.LeaseDuration)), "after an outage of %s", back)
	}
}
