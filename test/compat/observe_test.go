//go:build compat

package compat

import (
	"io"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/test/compat/surface"
)

// outputs tells the types that commands print by some of their fields. The other commands print API objects.
var outputs = map[string]surface.Output{
	"status":        {Fields: []string{"healthy", "clusterSets"}},
	"get services":  {Path: ".items[]", Fields: []string{"name", "ips", "clusters", "creationTimestamp"}},
	"check":         {Path: "[]", Fields: []string{"subject", "state", "detail"}},
	"trace service": {Path: "[]", Fields: []string{"subject", "state", "detail"}},
	"verify":        {Path: "[]", Fields: []string{"fromNode", "fromGateway", "failure"}},
}

// printed runs some commands with -o json, on the leader and on a member.
func (s *set) printed(b *build, commands []string) surface.Surface {
	GinkgoHelper()
	found := surface.Surface{}
	for _, command := range commands {
		command = strings.TrimPrefix(command, "atollctl ")
		args := append(strings.Fields(command), "-o", "json")
		switch command {
		case "verify": // It needs Pods, which the sandbox does not run.
			continue
		case "trace service":
			args = append(args, "web", "-n", shop)
		case "get services":
			args = append(args, "-n", shop)
		}
		for _, cluster := range []string{"leader", "west"} {
			// check and trace exit with 1 for the lack of DNS. A command that prints nothing shows as a break.
			text, _ := s.try(b, append(args, "--context", cluster)...)
			if text != "" {
				Expect(found.AddPrinted(command, text)).To(Succeed(), "%s printed %s", command, text)
			}
		}
	}
	return found
}

// scrape returns the metrics of all of Atoll's processes.
func (s *set) scrape(promised string) surface.Surface {
	GinkgoHelper()
	found := surface.Surface{}
	for process := range s.pids {
		response, err := direct.Get(s.read(process + ".metrics"))
		Expect(err).NotTo(HaveOccurred())
		text := must(io.ReadAll(response.Body))
		Expect(response.Body.Close()).To(Succeed())
		Expect(found.AddMetrics(string(text), promised)).To(Succeed())
	}
	return found
}

// reportTunnel writes what west's agents would once they had probed east, so that the tunnels' metrics have a series.
// An agent needs root.
func (s *set) reportTunnel() {
	GinkgoHelper()
	for _, node := range []string{"west-1", "west-2"} {
		s.create("west", &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{
				Namespace:   "atoll-system",
				Name:        "gateway." + node,
				Labels:      map[string]string{"atoll.dev/managed-by": "agent"},
				Annotations: map[string]string{"atoll.dev/round-trips": "east=3ms"},
			},
			Spec: coordinationv1.LeaseSpec{HolderIdentity: &node},
		})
	}
	Eventually(func() error {
		var peer v1alpha1.ClusterInfoImport
		key := client.ObjectKey{Namespace: "atoll-system", Name: "east"}
		if err := s.clients["west"].Get(ctx, key, &peer); err != nil {
			return err
		}
		up := metav1.Condition{Type: "TunnelReady", Status: metav1.ConditionTrue, Reason: "Probed"}
		meta.SetStatusCondition(&peer.Status.Conditions, up)
		return s.clients["west"].Status().Update(ctx, &peer)
	}).Should(Succeed())
}
