package serviceimport

import (
	"testing"

	. "github.com/onsi/gomega"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// exporting returns imported as it is once some labels are exported.
func exporting(imported *mcs.ServiceImport, labels map[string]string) map[string]string {
	a := &Agreement{Service: offer("east", 1, tcp("http", 80)).Spec.Service.ServiceInfo}
	a.Service.Labels = labels
	return a.ServiceImport(imported, nil).Labels
}

func TestTheImportersOwnKeysWin(t *testing.T) {
	type labels = map[string]string
	g, imported := NewWithT(t), &mcs.ServiceImport{}
	imported.Labels = labels{"team": "blue", "tier": "gold"}

	g.Expect(exporting(imported, labels{"team": "red", "tier": "gold", "new": "1", "edited": "1"})).
		To(Equal(labels{"team": "blue", "tier": "gold", "new": "1", "edited": "1"}))
	imported.Labels["edited"] = "here"
	g.Expect(exporting(imported, labels{"team": "blue", "tier": "silver", "new": "2", "edited": "2"})).
		To(Equal(labels{"team": "blue", "tier": "gold", "new": "2", "edited": "here"}))
	g.Expect(exporting(imported, nil)).To(Equal(labels{"team": "blue", "tier": "gold", "edited": "here"}))
}

func TestKeysThatSteerControllersNeverArrive(t *testing.T) {
	crossing := []string{
		"tier", "example.com/tier", "app.kubernetes.io/name", "notk8s.io/x", "consul.hashicorp.com/service-name",
	}
	exported := map[string]string{}
	for _, key := range append(crossing,
		"applyset.kubernetes.io/part-of", "multicluster.kubernetes.io/derived-service", "app.kubernetes.io/instance",
		"argocd.argoproj.io/instance", "meta.helm.sh/release-name", "kustomize.toolkit.fluxcd.io/name", "K8s.io/x",
	) {
		exported[key] = "x"
	}
	g, arrived := NewWithT(t), exporting(&mcs.ServiceImport{}, exported)
	g.Expect(arrived).To(HaveLen(len(crossing)))
	for _, key := range crossing {
		g.Expect(arrived).To(HaveKey(key))
	}
}
