package integration

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
)

var _ = Describe("A backup", func() {
	var file string
	BeforeEach(func() {
		file = filepath.Join(GinkgoT().TempDir(), "prod.backup.yaml")
		labelMember("west", map[string]string{"env": "prod"})
		DeferCleanup(func() { ctl(leader, "undrain", "east") })
	})

	It("replaces a leader's newer settings only when asked, and nothing if one is invalid", func() {
		ctl(leader, "drain", "east")
		ctl(leader, "backup", "--output-file", file)
		Expect(ctl(leader, "restore", "-f", file)).NotTo(say("To bring"))
		ctl(leader, "undrain", "east")
		Expect(ctlFails(leader, "restore", "-f", file)).To(say("MemberCluster east", "--overwrite"))

		withGhost := filepath.Join(GinkgoT().TempDir(), "removed.yaml")
		saved := strings.Replace(ctl(leader, "backup"), "members:\n", "members:\n- clusterID: ghost\n", 1)
		Expect(os.WriteFile(withGhost, []byte(saved), 0o600)).To(Succeed())
		Expect(ctlFails(leader, "restore", "-f", withGhost)).To(say("no member ghost"))

		invalid := filepath.Join(GinkgoT().TempDir(), "invalid.yaml")
		text := strings.Replace(ctl(leader, "backup"), "env: prod", "env: no label", 1)
		text = strings.Replace(text, "- clusterID: east\n", "- clusterID: east\n  labels: {a: b}\n", 1)
		Expect(os.WriteFile(invalid, []byte(text), 0o600)).To(Succeed())
		Expect(ctlFails(leader, "restore", "-f", invalid, "--overwrite")).To(say("nothing was restored"))
		Expect(member("east").get().Labels).To(BeEmpty())

		ctl(leader, "restore", "-f", file, "--overwrite")
		Expect(member("east").get().Spec.Drained).To(BeTrue())
	})

	It("gives a new leader its settings, drains, labels and grants, and no traffic shifts meanwhile", slow, func() {
		configure(7*time.Second, 3*time.Hour)
		cart, ofEast := newService(), newService()
		cart.serve(east, 2)
		cart.serve(west, 1)
		ofEast.serve(east, 1)
		ctl(leader, "drain", "east")
		ctl(leader, "deploy", "consul-sync", "--wait=false", "--image", "atoll:1", "--deny-namespaces", "pay",
			"--env", "CONSUL_HTTP_ADDR=consul:8500")
		spec, grant := clusterSet(leader).get().Spec, member("east").get().Status.Grant
		Expect(grant.PodCIDRs).NotTo(BeEmpty())
		ctl(leader, "backup", "--output-file", file)
		history, historyOfEast := cart.history(west), ofEast.history(west)

		Expect(set.WipeLeader(ctx)).To(Succeed())
		Expect(ctl(leader, "restore", "-f", file)).To(say("create membertoken east", "create membertoken west",
			"deploy consul-sync --image atoll:1 --deny-namespaces=pay --env=CONSUL_HTTP_ADDR=consul:8500"))
		Expect(clusterSet(leader).get().Spec).To(Equal(spec))
		for _, c := range []*sandbox.Cluster{west, east} {
			Expect(member("east").get().Status.Grant).To(Equal(grant))
			Expect(set.Join(ctx, c)).To(Succeed())
			Consistently(history, 8*time.Second).Should(HaveEach(ConsistOf(pods(west, 1, 1))))
		}
		Expect(historyOfEast()).To(HaveEach(HaveLen(1)))
		Expect(member("west").get().Labels).To(HaveKeyWithValue("env", "prod"))
		Expect(member("east").get()).To(And(beInState(v1alpha1.MemberReady), HaveField("Spec.Drained", true)))
	})
})
