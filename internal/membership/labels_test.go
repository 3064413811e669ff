package membership

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestALabelOutlastsARebuildUntilTheNewMemberClusterHasHadIt(t *testing.T) {
	g, peer := NewWithT(t), v1alpha1.Peer{State: v1alpha1.MemberReady}
	see := func(uid types.UID, has labels.Set) string {
		peer = withLabels(peer, &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{UID: uid, Labels: has}})
		return labels.Set(peer.Labels).String()
	}
	g.Expect(see("old", labels.Set{"env": "dev", "tier": "gold", "zone": "a"})).To(Equal("env=dev,tier=gold,zone=a"))
	g.Expect(see("old", labels.Set{"env": "dev", "tier": "gold"})).To(Equal("env=dev,tier=gold"))
	peer = keepingLabels(peer)
	g.Expect(see("new", nil)).To(Equal("env=dev,tier=gold"))
	g.Expect(see("new", labels.Set{"env": "prod"})).To(Equal("env=prod,tier=gold"))
	g.Expect(see("new", nil)).To(Equal("tier=gold"))

	kept := peer
	g.Expect(see("another cluster, after a removal that was not seen", nil)).To(BeEmpty())
	peer, peer.State = kept, v1alpha1.MemberLeft
	g.Expect(see("new", nil)).To(BeEmpty())
}
