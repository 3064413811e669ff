package exporter

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
)

func TestOnlyAnOpenedEndpointStaysWhenItsMoveFails(t *testing.T) {
	opened := discoveryv1.Endpoint{Addresses: []string{"10.0.0.1"}}
	waiting := discoveryv1.Endpoint{Addresses: []string{"10.0.0.2"}}
	slice := &discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{opened, waiting}}
	slice.ResourceVersion = "1"
	old := export.ShardSpec("east", slice)
	unopened := map[string]v1alpha1.Unopened{"10.0.0.2": {Node: "node"}}
	old.Endpoints.Groups = export.EncodeEndpoints(slice.Endpoints, unopened)
	var p publication
	p.origin.Slices = map[string]*discoveryv1.EndpointSlice{"new": slice}

	writes, _ := p.planShards(map[string]*v1alpha1.ResourceExport{"old": {Spec: old}, "new": nil}, nil)
	var kept []discoveryv1.Endpoint
	export.WriteInOrder(writes, func(w export.Write) (string, error) {
		if w.Name == "new" {
			return "", errors.New("refused")
		}
		kept = w.After
		return "1", nil
	})
	NewWithT(t).Expect(kept).To(ConsistOf(opened))
}
