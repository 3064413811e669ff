package integration

import (
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

func gatewayOn(nodeName, namespace, name string) *v1alpha1.ClusterGateway {
	g := &v1alpha1.ClusterGateway{Spec: v1alpha1.ClusterGatewaySpec{
		NodeName: nodeName,
		Gateway:  v1alpha1.Gateway{GatewayIP: "192.0.2.1"},
	}}
	g.Namespace, g.Name = namespace, name
	return g
}

var _ = Describe("The webhook", func() {
	const home = v1alpha1.DefaultMemberNamespace

	It("lets at most one of 20 concurrent creates through", func() {
		DeferCleanup(gateway(north).remove)
		var creates sync.WaitGroup
		failures := make([]error, 20)
		for i := range failures {
			g := []*v1alpha1.ClusterGateway{
				gatewayOn("north-1", home, "active"), gatewayOn("north-2", home, "active"),
				gatewayOn("north-1", home, fmt.Sprint("gateway-", i)), gatewayOn("north-2", "default", "active"),
			}[i%4]
			creates.Go(func() { failures[i] = north.Client.Create(ctx, g) })
		}
		creates.Wait()
		var all v1alpha1.ClusterGatewayList
		Expect(north.Client.List(ctx, &all)).To(Succeed())
		Expect(all.Items).To(HaveLen(1))
		Expect(failures).To(ContainElement(Succeed()))
	})

	It("refuses a second gateway whoever asks, and names the active one", func() {
		config := rest.CopyConfig(east.Config)
		config.Impersonate.UserName = "system:serviceaccount:atoll-system:atoll-member"
		controller, err := client.New(config, client.Options{Scheme: kube.Scheme})
		Expect(err).NotTo(HaveOccurred())
		active := "atoll-system/active on Node " + gateway(east).get().Spec.NodeName
		refusal := MatchError(say("denied the request", active))
		Expect(controller.Create(ctx, gatewayOn("east-1", home, "second"))).To(refusal)
		Expect(east.Client.Create(ctx, gatewayOn("east-1", home, "second"))).To(refusal)
		Expect(east.Client.Create(ctx, gatewayOn("east-1", "default", "active"))).To(refusal)
	})

	It("refuses a gateway on a Node that is no candidate", func() {
		node(east, "worker").create(&corev1.Node{})
		err := gateway(east).Edit(ctx, func(g *v1alpha1.ClusterGateway) { g.Spec.NodeName = "worker" })
		Expect(err).To(MatchError(say("not a gateway candidate")))
	})

	It("fails closed, but not for the controller's own gateway", func() {
		kill(north.Controllers...)
		err := north.Client.Create(ctx, gatewayOn("north-1", home, "active"))
		Expect(err).To(MatchError(say("failed calling webhook")))
		config := rest.CopyConfig(north.Config)
		config.Impersonate.UserName = "system:serviceaccount:atoll-system:atoll-member"
		controller, err := client.New(config, client.Options{Scheme: kube.Scheme})
		Expect(err).NotTo(HaveOccurred())
		Expect(controller.Create(ctx, gatewayOn("north-1", home, "active"), client.DryRunAll)).To(Succeed())
	})

	It("replaces a certificate that is lost, with no restart", func() {
		secret := own[corev1.Secret](north, names.Webhook)
		old := secret.get().Data[corev1.TLSCertKey]
		secret.edit(func(s *corev1.Secret) { s.Data = nil })
		Eventually(secret.read).Should(HaveField("Data", HaveKeyWithValue(corev1.TLSCertKey, Not(Equal(old)))))
		Eventually(func() error {
			return north.Client.Create(ctx, gatewayOn("north-1", home, "active"), client.DryRunAll)
		}).Should(Succeed())
	})
})
