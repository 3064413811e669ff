//go:build lab

package e2e

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// importCustom sets a cluster's CoreDNS up as k3s and AKS do.
func importCustom(c *lab.Cluster) {
	GinkgoHelper()
	corefile := kubectl(c, "-n kube-system get configmap coredns -o jsonpath={.data.Corefile}")
	sh(strings.NewReplacer("KUBECTL", "kubectl --context "+c.Name+" -n kube-system").Replace(`
		KUBECTL create configmap coredns --from-literal Corefile='` + corefile + `import /custom/*.server' \
			--dry-run=client -o yaml | KUBECTL replace -f -
		KUBECTL label configmap coredns addonmanager.kubernetes.io/mode=Reconcile
		KUBECTL patch deployment coredns -p '{"spec": {"template": {"spec": {
			"volumes": [{"name": "custom", "configMap": {"name": "coredns-custom", "optional": true}}],
			"containers": [{"name": "coredns", "volumeMounts": [{"name": "custom", "mountPath": "/custom"}]}]}}}}'
		KUBECTL rollout status deployment coredns`))
}

var _ = Describe("A member whose gateways are behind NAT", Ordered, Label("nat"), func() {
	var calls traffic
	inALab(lab.Options{Apart: true, NAT: true, Paths: "tunnel"})
	BeforeAll(func() {
		importCustom(l.West) // So west resolves the set's names through coredns-custom.
		Expect(l.Install(ctx)).To(Succeed())
		for _, c := range l.Members() {
			kubectl(c, "cordon "+c.Nodes[1].Name+" "+c.Nodes[2].Name)
			apply(c, "echo.yaml")
			kubectl(c, "-n shop wait pods --all --for condition=Ready --timeout 2m")
			kubectl(c, "uncordon "+c.Nodes[1].Name+" "+c.Nodes[2].Name)
		}
		expectAllPairs()
		calls = startTraffic(l.West, l.East)
	})

	It("is reached with no setting, at the address that the NAT gives it", func() {
		Expect(sh("atollctl verify --contexts east,west")).To(say("(gateway)", "Bulk"))
		Expect(fabric("conntrack --dump --src-nat --proto udp")).To(ContainSubstring("dst=" + l.West.PublicIP()))
		Expect(kubectl(l.West, "-n kube-system get configmap coredns-custom -o yaml")).To(say("clusterset.local"))
		expectHealthy("east", "west")
	})

	It("is followed to another port when the NAT forgets it", func() {
		forgot := time.Now()
		fabric("conntrack --delete --src-nat --proto udp")
		calls.settle()
		AddReportEntry("calls into it succeeded again after", calls["east to west"].recovery(forgot))
	})

	It("is reached again when the gateway of either side is killed", func() {
		for _, c := range l.Members() {
			old, killed := gatewayOf(c), time.Now()
			Expect(old.PowerOff()).To(Succeed())
			Eventually(gatewayName(c)).ShouldNot(Equal(old.Name))
			calls.settle()
			AddReportEntry("after "+old.Name+" was killed", calls["east to west"].recovery(killed))
			Expect(old.PowerOn()).To(Succeed())
			Eventually(old.Run).WithArguments(ctx, "ip link show atoll-wan").Should(ContainSubstring("UP"))
			expectTunnels()
		}
	})
})
