package network

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// kinds are the ways in which a member can declare itself.
var kinds = func() map[string]v1alpha1.ClusterInfo {
	gateways, addresses := []v1alpha1.Gateway{{GatewayIP: "192.0.2.1"}}, []string{"192.0.2.2:4873"}
	return map[string]v1alpha1.ClusterInfo{
		"tunnel":     {Gateways: gateways},
		"flat":       {Gateways: gateways, Network: "flat"},
		"both":       {Gateways: gateways, Proxy: &v1alpha1.ProxyInfo{Addresses: addresses}},
		"flat proxy": {Network: "flat", Proxy: &v1alpha1.ProxyInfo{Addresses: addresses}},
		"overlapping": {
			Gateways: gateways, Network: "flat", Proxy: &v1alpha1.ProxyInfo{Addresses: addresses, Only: true},
		},
		"outbound only": {Proxy: &v1alpha1.ProxyInfo{Only: true}},
	}
}()

func TestAPairGetsTheBestPathThatBothOffer(t *testing.T) {
	for _, c := range []struct {
		a, b   string
		path   v1alpha1.Path
		reason string
	}{
		{"flat", "flat proxy", v1alpha1.PathDirect, "^$"},
		{"tunnel", "flat", v1alpha1.PathTunnel, "no network in common"},
		{"both", "both", v1alpha1.PathTunnel, "no network in common"},
		{"both", "flat proxy", v1alpha1.PathProxy, "b offers no gateway"},
		{"flat proxy", "overlapping", v1alpha1.PathProxy, "b holds no Pod CIDRs"},
		{"outbound only", "both", v1alpha1.PathProxy, "a offers only its proxy"},
		{"outbound only", "outbound only", v1alpha1.PathNone, "both are outbound only"},
		{"tunnel", "overlapping", v1alpha1.PathNone, "a offers no proxy"},
	} {
		a, b := Side{ClusterID: "a", ClusterInfo: kinds[c.a]}, Side{ClusterID: "b", ClusterInfo: kinds[c.b]}
		NewWithT(t).Expect(ChoosePath(a, b)).
			To(And(HaveField("Path", c.path), HaveField("Reason", MatchRegexp(c.reason))), "%s and %s", c.a, c.b)
	}
}

func TestBothSidesAgreeAndFindThePathAgainInTheirImports(t *testing.T) {
	g := NewWithT(t)
	for _, own := range kinds {
		for _, peer := range kinds {
			a, b := Side{ClusterID: "a", ClusterInfo: own}, Side{ClusterID: "b", ClusterInfo: peer}
			choice := ChoosePath(a, b)
			g.Expect(ChoosePath(b, a)).To(Equal(choice))
			set := &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{Network: own.Network}}
			g.Expect(set.PathTo(new(choice.Usable(a, b)))).To(Equal(choice.Path))
		}
	}
}

func TestAPathThatIsReplacedStaysUntilTheNewOneHasHadTime(t *testing.T) {
	g, now := NewWithT(t), time.Unix(1000, 0)
	tunnel, proxy := v1alpha1.PathTunnel, v1alpha1.PathProxy
	set := &v1alpha1.ClusterSet{Spec: v1alpha1.ClusterSetSpec{Paths: []v1alpha1.Path{proxy}}}
	g.Expect(NextOffer(set, false, now).Paths).To(ConsistOf(proxy), "a new member replaces nothing")

	set.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionCIDRsKnown}}
	g.Expect(NextOffer(set, false, now).Paths).To(ConsistOf(tunnel), "its peers could not learn of a change")
	both := NextOffer(set, true, now)
	g.Expect(both).To(And(HaveField("Paths", ConsistOf(tunnel, proxy)), HaveField("ChangesIn", PathOverlap)))

	set.Status.Paths, set.Status.PathAddedAt = both.Paths, both.AddedAt
	g.Expect(NextOffer(set, true, now.Add(PathOverlap-time.Second)).Paths).To(HaveLen(2))
	g.Expect(NextOffer(set, true, now.Add(PathOverlap))).To(Equal(Offer{Paths: []v1alpha1.Path{proxy}}))
}

func TestOnlyTheLeadersAnswerChangesWhetherAddressesAreShown(t *testing.T) {
	g, unanswered := NewWithT(t), Addressing{HasGateway: true, KnowsPodCIDRs: true}
	granted, refused := unanswered, unanswered
	granted.Granted, refused.Refused = true, true
	for _, was := range []bool{false, true} {
		g.Expect(unanswered.ProxyOnly(was)).To(Equal(was))
		g.Expect(granted.ProxyOnly(was)).To(BeFalse())
		g.Expect(refused.ProxyOnly(was)).To(BeTrue())
		g.Expect(Addressing{KnowsPodCIDRs: true, Granted: true}.ProxyOnly(was)).To(BeTrue())
		g.Expect(Addressing{HasGateway: true}.ProxyOnly(was)).To(BeTrue())
		g.Expect(Addressing{HasNetwork: true}.ProxyOnly(was)).To(BeFalse())
	}
}

func TestAMemberWithAProxyTakesNoPartOfARangeThatItCannotUse(t *testing.T) {
	decisions := Grant([]Claim{
		{ClusterID: "east", Held: v1alpha1.Grant{PodCIDRs: []string{"10.244.0.0/23"}}},
		{ClusterID: "west", PodCIDRs: []string{"10.244.0.0/23", "10.244.2.0/24"}, Whole: true},
	}, v1alpha1.DefaultTunnelPort)
	NewWithT(t).Expect(decisions["west"].LeftOut()).To(BeTrue())
}

func TestTheProxysAddressesComeFromItsService(t *testing.T) {
	g, set := NewWithT(t), &v1alpha1.ClusterSet{}
	nodes := []corev1.Node{{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
		{Type: corev1.NodeHostName, Address: "one"}, {Type: corev1.NodeInternalIP, Address: "172.18.0.2"},
	}}}}
	service := &corev1.Service{Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Name: "link", Port: 443, NodePort: 30001}},
	}}
	g.Expect(ProxyAddresses(set, nil, nodes)).To(BeEmpty())
	g.Expect(ProxyAddresses(set, service, nodes)).To(BeEmpty())
	service.Spec.Type = corev1.ServiceTypeNodePort
	g.Expect(ProxyAddresses(set, service, nodes)).To(ConsistOf("172.18.0.2:30001"))
	service.Spec.ExternalIPs = []string{"2001:db8::7"}
	g.Expect(ProxyAddresses(set, service, nodes)).To(ConsistOf("[2001:db8::7]:443"))
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}, {IP: "192.0.2.7"}}
	g.Expect(ProxyAddresses(set, service, nodes)).To(ConsistOf("lb.example.com:443", "192.0.2.7:443"))
	set.Spec.Proxy.Addresses = []string{"proxy.example.com:4873"}
	g.Expect(ProxyAddresses(set, service, nodes)).To(Equal(set.Spec.Proxy.Addresses))
}
