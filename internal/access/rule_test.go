package access

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
)

const list, selector = v1alpha1.AnnotationExportTo, v1alpha1.AnnotationExportToSelector

type annotations = map[string]string

var east = &v1alpha1.ClusterSet{
	Spec: v1alpha1.ClusterSetSpec{ClusterID: "east"},
	Status: v1alpha1.ClusterSetStatus{LeaderUID: "leader", Peers: []v1alpha1.Peer{
		{ClusterID: "gone", State: v1alpha1.MemberLeft},
		{ClusterID: "north", State: v1alpha1.MemberReady, Labels: map[string]string{"env": "dev"}},
		{ClusterID: "west", State: v1alpha1.MemberReady, Labels: map[string]string{"env": "prod"}},
	}},
}

// exportWith has some annotations, after the controller has seen others.
func exportWith(now, before annotations) *mcs.ServiceExport {
	export := &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{Annotations: before}}
	if rule, _ := Of(export); rule != nil {
		export.Status.Conditions = []metav1.Condition{rule.Condition()}
	}
	export.Annotations = now
	return export
}

func TestWhoIsAdmitted(t *testing.T) {
	everyone := []string{"east", "west", "north", "gone", v1alpha1.ConsulCaller}
	for sentence, c := range map[string]struct {
		now, before annotations
		admitted    []string
		mistyped    bool
	}{
		"no rule admits all":        {admitted: everyone},
		"nor does one that is gone": {before: annotations{list: "west"}, admitted: everyone},
		"a star admits all":         {now: annotations{list: "*"}, admitted: everyone},
		"local admits no other":     {now: annotations{list: "local"}, admitted: []string{"east"}},
		"a list is read as typed":   {now: annotations{list: " West ,\r\n,west,"}, admitted: []string{"east", "west"}},
		"the Consul sync has a name": {now: annotations{list: "consul.sync"},
			admitted: []string{"east", "consul.sync"}},
		"a selector goes by the labels of members": {
			now: annotations{selector: "env != dev"}, admitted: []string{"east", "west"},
		},
		"a list and a selector add up": {
			now: annotations{list: "north", selector: "env in (prod)"}, admitted: []string{"east", "west", "north"},
		},
		"a typo keeps the last good list": {
			now: annotations{list: "west;north"}, before: annotations{list: "west"},
			admitted: []string{"east", "west"}, mistyped: true,
		},
		"and the last good selector": {
			now: annotations{selector: "env in prod"}, before: annotations{list: "north", selector: "env in (a,prod)"},
			admitted: []string{"east", "west"}, mistyped: true,
		},
		"with none it admits nobody": {now: annotations{list: "west north"}, admitted: []string{"east"},
			mistyped: true},
		"nor does an empty one": {
			now: annotations{list: " ", selector: ""}, admitted: []string{"east"}, mistyped: true,
		},
		"a typo in one annotation does not keep the other from narrowing": {
			now:      annotations{list: "local", selector: "=prod"},
			before:   annotations{list: "north", selector: "env=prod"},
			admitted: []string{"east", "west"}, mistyped: true,
		},
	} {
		g := NewWithT(t)
		export := exportWith(c.now, c.before)
		// The second round is after the controller has noted the first.
		for range 2 {
			rule, mistyped := Of(export)
			var admitted []string
			for _, caller := range everyone {
				if rule.Admits(east, caller) {
					admitted = append(admitted, caller)
				}
			}
			g.Expect(admitted).To(Equal(c.admitted), sentence)
			g.Expect(mistyped != nil).To(Equal(c.mistyped), sentence)
			if rule != nil {
				export.Status.Conditions = []metav1.Condition{rule.Condition()}
			}
		}
	}
}

func TestARuleIsOnlyAdviceWhereNothingIsInTheWay(t *testing.T) {
	tunnel := v1alpha1.ClusterInfo{Gateways: []v1alpha1.Gateway{{}}}
	for sentence, c := range map[string]struct {
		north          v1alpha1.ClusterInfo
		agents, advice bool
	}{
		"agents guard a tunnel":         {north: tunnel, agents: true},
		"without them nothing does":     {north: tunnel, advice: true},
		"a proxy needs no agent":        {north: v1alpha1.ClusterInfo{Proxy: &v1alpha1.ProxyInfo{}}},
		"a shared network has no guard": {north: v1alpha1.ClusterInfo{Network: "flat"}, agents: true, advice: true},
	} {
		set := east.DeepCopy()
		set.Spec.Network = "flat"
		if c.agents {
			set.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionGatewayReachable}}
		}
		north := v1alpha1.ClusterInfoImport{ObjectMeta: metav1.ObjectMeta{Name: "north"}}
		north.Spec.ClusterInfo = c.north
		unenforced := (&Rule{Listed: []string{"west"}}).Unenforced(set, []v1alpha1.ClusterInfoImport{north})
		NewWithT(t).Expect(unenforced != nil).To(Equal(c.advice), sentence)
	}
}
