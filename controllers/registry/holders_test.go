package registry

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestTheNewestLiveHolderDecides(t *testing.T) {
	g := NewWithT(t)
	var spec v1alpha1.LeasedEndpointSpec
	now := time.Now()
	renew := func(holder string) string {
		asked := v1alpha1.LeasedEndpointSpec{Service: holder, ExpiresAt: metav1.NewTime(now.Add(time.Minute))}
		spec = renewed(spec, asked, holder, now)
		return spec.Service
	}
	g.Expect([]string{renew("old"), renew("new"), renew("old")}).To(HaveExactElements("old", "new", "new"))

	now = now.Add(time.Hour)
	g.Expect([]string{renew("new"), renew("old")}).To(HaveEach("new"), "after an outage")

	now = now.Add(time.Hour)
	g.Expect(renew("old")).To(Equal("old"), "after the newer has died")
}
