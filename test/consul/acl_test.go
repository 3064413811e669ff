package consul

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/harness"
)

var _ = Describe("With ACLs", func() {
	It("the manual's policy is enough, a lesser one is named, and a new token counts at once", func() {
		expectSettled(0)
		const root = "00000000-0000-0000-0000-000000000001"
		hcl := `acl { enabled = true, default_policy = "deny", ` +
			`tokens { master = "` + root + `", agent = "` + root + `" } }`
		guarded := must(set.NewConsul("guarded", hcl))
		Expect(guarded.Start(ctx)).To(Succeed())
		DeferCleanup(guarded.Kill)
		DeferCleanup(func(open *api.Client) { consul = open }, consul)
		consul = must(api.NewClient(harness.ConsulConfig(guarded, root)))

		file := filepath.Join(GinkgoT().TempDir(), "token")
		grant := func(name, rules string) {
			GinkgoHelper()
			Eventually(func() error { // The ACL system starts a moment after the catalog.
				_, _, err := consul.ACL().PolicyCreate(&api.ACLPolicy{Name: name, Rules: rules}, nil)
				return err
			}).Should(Succeed())
			token, _, err := consul.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLLink{{Name: name}}}, nil)
			Expect(err).NotTo(HaveOccurred())
			Expect(os.WriteFile(file, []byte("\ufeff"+token.SecretID+"\r\n"), 0o600)).To(Succeed())
		}
		page := string(must(os.ReadFile("../../docs/consul.md")))
		manual := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindStringSubmatch(page)[1]
		least := strings.ReplaceAll(manual, "prod", "sandbox")

		Expect(os.WriteFile(file, []byte("00000000-0000-0000-0000-000000000002"), 0o600)).To(Succeed())
		stop(syncer)
		env := []string{"CONSUL_HTTP_ADDR=" + guarded.Address, "CONSUL_HTTP_TOKEN_FILE=" + file}
		second := replica(env...)
		cart := export(east, "acl", "cart", east.Pods(1, 1))
		export(east, "acl", "pay", east.Pods(2, 1))
		Eventually(condition).Should(HavePrefix("PermissionDenied: Consul refuses the ACL token"))

		grant("no-nodes", `service_prefix "" { policy = "write" }`)
		Eventually(condition).Should(And(
			HavePrefix("PermissionDenied"),
			ContainSubstring(`node_prefix "atoll.sandbox."`),
		))

		grant("only-cart", strings.Replace(least, `service_prefix ""`, `service_prefix "cart"`, 1))
		Eventually(instances("cart-acl")).Should(ConsistOf(at(east, 1, "passing")))
		Eventually(condition).Should(HavePrefix("PermissionDenied: Consul denies the write of service pay-acl"))
		cart.annotate("service-name=basket")
		Eventually(condition).Should(ContainSubstring("service basket"))
		Expect(instances("cart-acl")()).To(HaveLen(1), "it keeps its old name until the new one is taken")

		grant("least", least)
		cart.scale(east.Pods(3, 1))
		Eventually(instances("basket")).Should(ConsistOf(at(east, 3, "passing")))
		Eventually(instances("cart-acl")).Should(BeEmpty())
		Eventually(condition).Should(Equal("ConsulSynced: "))
		second.Stop()
		purge := exec.Command(set.Atoll, "consul-sync", "--purge", "--clusterset", "sandbox")
		purge.Env = env
		Expect(purge.CombinedOutput()).To(HaveSuffix("4 changes were made.\n"))
	})
})
