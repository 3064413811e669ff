package catalog

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestRemovalsOutlastARestart(t *testing.T) {
	status := &v1alpha1.ClusterSetStatus{
		LeaderUID: "leader",
		Peers:     []v1alpha1.Peer{{ClusterID: "east", State: v1alpha1.MemberReady}},
		Removals: []v1alpha1.Removal{{
			ClusterID: "west",
			Admission: v1alpha1.Admission{UID: "removed", AdmittedAt: metav1.Unix(1000, 0)},
			RemovedAt: metav1.Unix(2000, 0),
		}},
	}
	stored := New("prod")
	stored.AddMembers(status)
	NewWithT(t).Expect(stored.StoredStatus("leader")).To(Equal(status))
}
