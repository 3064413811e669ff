package serviceimport

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
)

func offer(id string, second int64, ports ...mcs.ServicePort) *v1alpha1.ResourceExport {
	return &v1alpha1.ResourceExport{Spec: v1alpha1.ResourceExportSpec{ClusterID: id, Service: &v1alpha1.ServiceOffer{
		ExportedAt: metav1.Unix(second, 0),
		ServiceInfo: v1alpha1.ServiceInfo{
			Type:       mcs.ClusterSetIP,
			Ports:      ports,
			IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
		},
	}}}
}

func tcp(name string, port int32) mcs.ServicePort {
	return mcs.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, Port: port}
}

func TestPorts(t *testing.T) {
	type ports = []mcs.ServicePort
	for sentence, c := range map[string]struct {
		older, younger, want ports
		youngerIsCalled      map[string]string
		conflict             bool
	}{
		"their order is no conflict": {
			older: ports{tcp("a", 1), tcp("b", 2)}, younger: ports{tcp("b", 2), tcp("a", 1)},
			want: ports{tcp("a", 1), tcp("b", 2)}, youngerIsCalled: map[string]string{"a": "a", "b": "b"},
		},
		"a union that works is still one": {
			older: ports{tcp("a", 1)}, younger: ports{tcp("b", 2)}, conflict: true,
			want: ports{tcp("a", 1), tcp("b", 2)}, youngerIsCalled: map[string]string{"b": "b"},
		},
		"the older number of a name wins": {
			older: ports{tcp("a", 1)}, younger: ports{tcp("a", 2)}, conflict: true,
			want: ports{tcp("a", 1)}, youngerIsCalled: map[string]string{},
		},
		"one number under two names is one": {
			older: ports{tcp("a", 1)}, younger: ports{tcp("b", 1)}, conflict: true,
			want: ports{tcp("a", 1)}, youngerIsCalled: map[string]string{"b": "a"},
		},
		"an unnamed port is named in a union": {
			older: ports{tcp("a", 1)}, younger: ports{tcp("", 2)}, conflict: true,
			want: ports{tcp("a", 1), tcp("tcp-2", 2)}, youngerIsCalled: map[string]string{"": "tcp-2"},
		},
	} {
		t.Run(sentence, func(t *testing.T) {
			g := NewWithT(t)
			merged := Merge([]*v1alpha1.ResourceExport{offer("a", 2, c.younger...), offer("z", 1, c.older...)}, nil)
			g.Expect(merged.Service.Ports).To(Equal(c.want))
			g.Expect(merged.Clusters[1].Ports).To(Equal(c.youngerIsCalled))
			conflicting := len(merged.Conflicts) > 0
			g.Expect(conflicting).To(Equal(c.conflict))
		})
	}
}

func TestTheOldestDecidesEachProperty(t *testing.T) {
	for reason, change := range map[mcs.ServiceExportConditionReason]func(*v1alpha1.ServiceOffer){
		mcs.ServiceExportReasonTypeConflict: func(o *v1alpha1.ServiceOffer) {
			o.Type = mcs.Headless
		},
		mcs.ServiceExportReasonSessionAffinityConflict: func(o *v1alpha1.ServiceOffer) {
			o.SessionAffinity = corev1.ServiceAffinityClientIP
		},
		mcs.ServiceExportReasonSessionAffinityConfigConflict: func(o *v1alpha1.ServiceOffer) {
			o.SessionAffinityConfig = &corev1.SessionAffinityConfig{}
		},
		mcs.ServiceExportReasonInternalTrafficPolicyConflict: func(o *v1alpha1.ServiceOffer) {
			o.InternalTrafficPolicy = corev1.ServiceInternalTrafficPolicyLocal
		},
		mcs.ServiceExportReasonTrafficDistributionConflict: func(o *v1alpha1.ServiceOffer) {
			o.TrafficDistribution = "PreferClose"
		},
		mcs.ServiceExportReasonLabelsConflict: func(o *v1alpha1.ServiceOffer) {
			o.Labels = map[string]string{"a": "b"}
		},
		mcs.ServiceExportReasonAnnotationsConflict: func(o *v1alpha1.ServiceOffer) {
			o.Annotations = map[string]string{"a": "b"}
		},
		v1alpha1.ReasonPreferenceConflict: func(o *v1alpha1.ServiceOffer) {
			o.Prefer = "a"
		},
		mcs.ServiceExportReasonIPFamilyConflict: func(o *v1alpha1.ServiceOffer) {
			o.IPFamilies = append(o.IPFamilies, corev1.IPv6Protocol)
		},
	} {
		t.Run(string(reason), func(t *testing.T) {
			g := NewWithT(t)
			first := offer("a", 1, tcp("a", 1)) // It ties on age, and wins by its ID.
			change(first.Spec.Service)
			merged := Merge([]*v1alpha1.ResourceExport{offer("b", 1, tcp("a", 1)), first}, nil)
			g.Expect(*merged.Service).To(Equal(first.Spec.Service.ServiceInfo))
			g.Expect(merged.Conflicts).To(ConsistOf(HaveField("Reason", reason)))
		})
	}
}

func TestAnOldestExportWithoutAPreferenceDecidesThatThereIsNone(t *testing.T) {
	g, younger := NewWithT(t), offer("b", 2, tcp("a", 1))
	younger.Spec.Service.Prefer = "b"
	merged := Merge([]*v1alpha1.ResourceExport{offer("a", 1, tcp("a", 1)), younger}, nil)
	g.Expect(merged.Service.Prefer).To(BeEmpty())
	g.Expect(merged.Conflicts).To(ConsistOf(HaveField("Reason", BeEquivalentTo(v1alpha1.ReasonPreferenceConflict))))
}

func TestPortsPastTheLimitAreNamed(t *testing.T) {
	var ports []mcs.ServicePort
	for n := range int32(120) {
		ports = append(ports, tcp(fmt.Sprint("p", n), 8000+n))
	}
	g := NewWithT(t)
	merged := Merge([]*v1alpha1.ResourceExport{offer("east", 1, ports[:60]...), offer("west", 2, ports[60:]...)}, nil)
	g.Expect(merged.Service.Ports).To(Equal(ports[:100]))
	g.Expect(merged.Conflicts).To(ContainElement(And(
		HaveField("Reason", BeEquivalentTo(v1alpha1.ReasonTooManyPorts)),
		HaveField("Message", MatchRegexp(`at most 100 ports.* 20 are left out.*: p100 \(8100\) of west, .* p119 `)),
	)))
}

func TestAnyOrderOfArrivalGivesTheSameValidImport(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(2, 2))
	for range 500 {
		var offers []*v1alpha1.ResourceExport
		for i := range 1 + random.IntN(5) {
			portNames, numbers := random.Perm(4), random.Perm(4)
			o := offer(fmt.Sprint("c", i), random.Int64N(3))
			for p := range 1 + random.IntN(3) {
				name := []string{"", "a", "b", "tcp-1"}[portNames[p]]
				o.Spec.Service.Ports = append(o.Spec.Service.Ports, tcp(name, int32(1+numbers[p])))
			}
			o.Spec.Service.Labels = map[string]string{"tier": fmt.Sprint(random.IntN(2))}
			offers = append(offers, o)
		}
		merged := Merge(offers, nil)
		random.Shuffle(len(offers), func(i, j int) { offers[i], offers[j] = offers[j], offers[i] })
		g.Expect(Merge(offers, nil)).To(Equal(merged))
		g.Expect(export.ValidateService(merged.Service)).To(Succeed())

		// Whatever a cluster's port is called in the import, it has that port's number.
		for _, o := range offers {
			called := (&v1alpha1.ResourceImport{Spec: merged}).Contributor(o.Spec.ClusterID).Ports
			for _, port := range o.Spec.Service.Ports {
				if name, ok := called[port.Name]; ok {
					g.Expect(merged.Service.Ports).To(ContainElement(tcp(name, port.Port)))
				}
			}
		}
	}
}
