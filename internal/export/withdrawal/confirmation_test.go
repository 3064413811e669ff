package withdrawal

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestARosterNeverOmitsAnExportAndSoonDisownsAnyOther(t *testing.T) {
	g := NewWithT(t)
	var wanted, lingering []string
	for i := range 5000 {
		wanted, lingering = append(wanted, fmt.Sprint("wanted-", i)), append(lingering, fmt.Sprint("other-", i))
	}
	lease := &coordinationv1.Lease{}
	for range 3 {
		Confirm(lease, wanted)
		v, omitted, still := ConfirmationOn(lease), 0, []string{}
		for _, name := range wanted {
			if !v.Wants(name) {
				omitted++
			}
		}
		for _, name := range lingering {
			if v.Wants(name) {
				still = append(still, name)
			}
		}
		g.Expect(omitted).To(BeZero())
		g.Expect(len(still)).To(BeNumerically("<=", 1+len(lingering)/50))
		lingering = still
	}
	g.Expect(lingering).To(BeEmpty())
}

func TestADamagedRosterDisownsNothing(t *testing.T) {
	lease := &coordinationv1.Lease{}
	Confirm(lease, nil)
	lease.Annotations[v1alpha1.AnnotationRoster] = "AAAAAAAA!"
	NewWithT(t).Expect(ConfirmationOn(lease).Wants("anything")).To(BeTrue())
}

func TestRisesAreNotCountedAcrossANewOrRestoredLease(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Confirmation{lease: "a", count: 5}.RisesSince(Confirmation{lease: "a", count: 3})).To(Equal(2))
	g.Expect(Confirmation{lease: "a", count: 1}.RisesSince(Confirmation{lease: "a", count: 3})).To(BeZero())
	g.Expect(Confirmation{lease: "b", count: 5}.RisesSince(Confirmation{lease: "a", count: 3})).To(BeZero())
}
