//go:build compat

package compat

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

var _ = Describe("A set", Label("slow"), func() {
	for _, commit := range releases {
		Describe(fmt.Sprintf("that %s has made", commit), Ordered, func() { describeUpgrade(commit) })
	}
})

func describeUpgrade(commit string) {
	var s *set
	var g *guard
	var joinFile string
	var hosts []*gexec.Session
	services := []string{"cart", "db", "legacy"}
	BeforeAll(func() {
		s = startSet(built[commit])
		s.exportCart()
		s.exportHeadless("db")
		hosts = s.exportLeased("legacy")
		joinFile = s.writeJoinFile()
		s.awaitHealth(s.release)
		g = s.guardAll(services...)
		GinkgoWriter.Println(strings.Join(g.facts, "\n"))
	})

	for _, cluster := range clusters {
		It(fmt.Sprintf("loses nothing when %s is upgraded, and changes still flow", cluster), func() {
			s.upgrade(cluster)
			// What the new processes fail to claim or to renew is dropped a lease later.
			late := time.Now().Add(lease * 4 / 3)
			s.expectChangesToFlow("after-" + cluster)
			Consistently(g.lost, max(time.Until(late), time.Second)).Should(BeEmpty())
			s.expectNoCrash()
			s.awaitHealth(tree)
			s.awaitHealth(s.release)
		})
	}

	It("loses nothing when it goes back, the members first, and changes still flow", func() {
		for _, cluster := range slices.Backward(clusters) {
			s.goBack(cluster)
			s.expectChangesToFlow("back-" + cluster)
		}
		Consistently(g.lost, lease*4/3).Should(BeEmpty())
		s.expectNoCrash()
		s.awaitHealth(s.release)
	})

	It("loses nothing when it is upgraded again", func() {
		for _, cluster := range clusters {
			s.upgrade(cluster)
		}
		s.expectChangesToFlow("again")
		Expect(g.lost()).To(BeEmpty())
	})

	It("is watched closely enough: when its Services are taken away, every fact about them is missed", func() {
		Expect(g.lost()).To(BeEmpty())
		for _, host := range hosts {
			Expect(host.Terminate().Wait("10s")).To(gexec.Exit(0))
		}
		s.awaitEverywhere("legacy")
		for _, service := range services {
			s.unexportEverywhere(service)
		}
		aboutServices := slices.DeleteFunc(slices.Clone(g.facts), func(fact string) bool {
			return strings.Contains(fact, ": ClusterSet ") || strings.Contains(fact, ": MemberCluster ")
		})
		slices.Sort(aboutServices)
		Eventually(g.lost).Should(Equal(slices.Compact(aboutServices)))
	})

	It("takes in a cluster with a join file of the release's, and imports its Services", func() {
		s.expectToJoin(joinFile)
		s.exportEverywhere(newService("joined"), 30)
	})
}

// exportCart exports the sandbox's own Service, which has a ClusterSet IP and two Pods in each member.
func (s *set) exportCart() {
	GinkgoHelper()
	var addresses []string
	for _, member := range members {
		s.create(member, newCartExport())
		addresses = append(addresses, podIP(member, 1), podIP(member, 2))
	}
	s.awaitEverywhere("cart", addresses...)
}

func newCartExport() *mcs.ServiceExport {
	export := newExport("cart")
	export.Annotations = map[string]string{"atoll.dev/prefer": "local,*"}
	export.Spec.ExportedAnnotations = map[string]string{
		"consul.hashicorp.com/service-tags":      "v1,blue",
		"consul.hashicorp.com/service-meta-team": "checkout",
		"consul.hashicorp.com/service-weight":    "7",
	}
	return export
}

func (s *set) exportHeadless(name string) {
	GinkgoHelper()
	service := newService(name)
	service.Spec.ClusterIP = corev1.ClusterIPNone
	s.exportEverywhere(service, 20)
}

// exportLeased exports a Service with a leased endpoint in each member, and returns the processes that renew them.
func (s *set) exportLeased(name string) []*gexec.Session {
	GinkgoHelper()
	var hosts []*gexec.Session
	var addresses []string
	for i, member := range members {
		service := newService(name)
		service.Annotations = map[string]string{"atoll.dev/leased-endpoints": "true"}
		s.create(member, service)
		s.ctl(s.release, member, "export", "service", name, "-n", shop)
		address := fmt.Sprint("192.0.2.", i+1)
		hosts = append(hosts, s.register(member, name, address))
		addresses = append(addresses, address)
	}
	s.awaitEverywhere(name, addresses...)
	return hosts
}
