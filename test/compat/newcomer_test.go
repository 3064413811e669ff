//go:build compat

package compat

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// spare is the cluster that runs the working tree, and joins under each newcomer's ID in turn.
const spare = "north"

// newcomers each have the Pod CIDR of east.
var newcomers = []struct{ id, paths string }{
	{"proxy-only", "proxy"},
	{"refused", "tunnel,proxy"},
}

var _ = Describe("A member", Label("slow"), func() {
	for _, commit := range releases {
		Describe(fmt.Sprintf("that still runs %s", commit), Ordered, func() { describeNewcomers(commit) })
	}
})

func describeNewcomers(commit string) {
	var s *set
	var g *guard
	BeforeAll(func() {
		s = startSet(built[commit], spare)
		s.exportCart()
		s.exportHeadless("db")
		s.ctl(s.release, spare, "leave")
		s.ctl(s.release, "leader", "remove", "member", spare)
		s.upgrade("leader")
		s.upgrade(spare)
		s.ctl(tree, spare, "deploy", "member", "--paths", "tunnel,proxy")
		s.exportFromSpare()
		s.awaitOldMembersHealth()

		g = newGuard()
		for _, member := range members {
			s.guardFromNewcomers(g, member)
		}
		g.watchConsul(s, "cart")
		g.watchConsul(s, "db")
	})

	for _, newcomer := range newcomers {
		It(fmt.Sprintf("is not harmed by a new one that has its Pod CIDR, and offers %s", newcomer.paths), func() {
			s.joinSpare(newcomer.id, newcomer.paths)
			Eventually(s.countedBy).WithArguments(newcomer.id).Should(ConsistOf("cart", "cart", "db", "new"))
			if strings.Contains(newcomer.paths, "tunnel") {
				Eventually(s.withoutPodCIDRs).WithArguments(newcomer.id).Should(BeTrue())
			}

			// A member reads the leader in order, so one that has these changes has seen the newcomer's too.
			s.expectChangesToFlow("beside-" + newcomer.id)
			Consistently(g.lost, lease/3).Should(BeEmpty())
			s.awaitEverywhere("new")
			s.awaitOldMembersHealth()
			s.expectNoCrash()

			s.ctl(tree, spare, "leave")
			s.ctl(tree, "leader", "remove", "member", newcomer.id)
			Expect(g.lost()).To(BeEmpty())
		})
	}
}

// exportFromSpare exports two Services that the old members export too, and one that they do not.
// Each has an address in east's Pod CIDR. The first also has the sandbox's own, which lie in no member's.
func (s *set) exportFromSpare() {
	GinkgoHelper()
	db := newService("db")
	db.Spec.ClusterIP = corev1.ClusterIPNone
	s.create(spare, db, newService("new"), newCartExport(), newExport("db"), newExport("new"))
	for i, service := range []string{"cart", "db", "new"} {
		slice := newSlice(service, podIP("east", 200+i))
		slice.Name += "-overlapping"
		s.create(spare, slice)
	}
}

func (s *set) joinSpare(id, paths string) {
	GinkgoHelper()
	file := filepath.Join(s.dir, id+".join.yaml")
	s.ctl(tree, "leader", "create", "membertoken", id, "--output-file", file)
	s.ctl(tree, spare, "join", "-f", file, "--paths", paths, "--pod-cidrs", podIP("east", 0)+"/16")
}

// countedBy returns the Service of each shard on the leader in which a member has counted its endpoints.
func (s *set) countedBy(id string) ([]string, error) {
	var exports v1alpha1.ResourceExportList
	err := s.clients["leader"].List(ctx, &exports, client.MatchingLabels{v1alpha1.LabelClusterID: id})
	var services []string
	for _, export := range exports.Items {
		if shard := export.Spec.Endpoints; shard != nil && len(shard.Counted) > 0 {
			services = append(services, export.Spec.Name)
		}
	}
	return services, err
}

func (s *set) withoutPodCIDRs(id string) (bool, error) {
	var member v1alpha1.MemberCluster
	err := s.clients["leader"].Get(ctx, client.ObjectKey{Namespace: "atoll-leader", Name: id}, &member)
	return member.WithoutPodCIDRs(), err
}

func (s *set) awaitOldMembersHealth() {
	GinkgoHelper()
	for _, member := range members {
		s.awaitHealthOf(s.release, member)
	}
}

// guardFromNewcomers guards what an old member has, and notes each address, route and fault that it gains.
func (s *set) guardFromNewcomers(g *guard, member string) {
	GinkgoHelper()
	watchObjects(g, s, member, &corev1.ServiceList{}, derivedServiceFacts)
	watchObjects(g, s, member, &discoveryv1.EndpointSliceList{}, func(slice *discoveryv1.EndpointSlice) []string {
		if from := slice.Labels[mcs.LabelSourceCluster]; isNewcomer(from) && len(slice.Endpoints) > 0 {
			g.note(fmt.Sprintf("%s: has the address %s of %s", member, slice.Endpoints[0].Addresses, from))
		}
		return sliceFacts(slice)
	})
	watchObjects(g, s, member, &v1alpha1.ClusterInfoImportList{}, func(peer *v1alpha1.ClusterInfoImport) []string {
		route := fmt.Sprintf("routes %s to %s at %v", peer.Spec.PodCIDRs, peer.Name, peer.Spec.Gateways)
		if isNewcomer(peer.Name) && len(peer.Spec.PodCIDRs) > 0 {
			g.note(member + ": " + route)
		}
		return []string{route}
	})
	watchObjects(g, s, member, &mcs.ServiceImportList{}, func(imported *mcs.ServiceImport) []string {
		noteFaults(g, member+": the import of "+imported.Name, imported.Status.Conditions)
		return importFacts(imported)
	})
	watchObjects(g, s, member, &v1alpha1.ClusterSetList{}, func(own *v1alpha1.ClusterSet) []string {
		noteFaults(g, member+": its ClusterSet", own.Status.Conditions)
		return []string{"is a member of " + own.Name}
	})
}

func isNewcomer(id string) bool { return id != "" && !slices.Contains(members, id) }

// noteFaults takes Conflict for the one condition that is bad when it is true.
func noteFaults(g *guard, subject string, conditions []metav1.Condition) {
	for _, c := range conditions {
		if (c.Status == metav1.ConditionTrue) == (c.Type == "Conflict") {
			g.note(fmt.Sprintf("%s has %s=%s: %s", subject, c.Type, c.Status, c.Message))
		}
	}
}
