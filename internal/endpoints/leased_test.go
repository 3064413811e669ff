package endpoints

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"atoll.dev/atoll/apis/v1alpha1"
)

var (
	httpPort  = corev1.ServicePort{Name: "http", Protocol: "TCP", TargetPort: intstr.FromInt32(8080)}
	adminPort = corev1.ServicePort{Name: "admin", Protocol: "TCP", TargetPort: intstr.FromString("admin")}
)

func leasedService(annotation string, ports ...corev1.ServicePort) *corev1.Service {
	service := ipv4Service(ports...)
	service.Annotations = map[string]string{v1alpha1.AnnotationLeasedEndpoints: annotation}
	return service
}

func record(name string, ports ...v1alpha1.LeasedPort) *v1alpha1.LeasedEndpoint {
	return &v1alpha1.LeasedEndpoint{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.LeasedEndpointSpec{Addresses: []string{"192.0.2.1"}, Ports: ports},
	}
}

func TestRecordPorts(t *testing.T) {
	onePort := leasedService("true", httpPort)
	twoPorts := leasedService("true", httpPort, adminPort)
	recordAt81 := func(name string, protocol corev1.Protocol) *v1alpha1.LeasedEndpoint {
		return record("vm", v1alpha1.LeasedPort{Name: name, Port: 81, Protocol: protocol})
	}
	for sentence, c := range map[string]struct {
		service *corev1.Service
		record  *v1alpha1.LeasedEndpoint
		want    string
	}{
		"ports match by name":                            {twoPorts, recordAt81("admin", "TCP"), "admin=81"},
		"and by protocol":                                {twoPorts, recordAt81("admin", "UDP"), ""},
		"with one port the name may be left out":         {onePort, recordAt81("", "TCP"), "http=81"},
		"but may not differ":                             {onePort, recordAt81("web", "TCP"), ""},
		"with two it is needed":                          {twoPorts, recordAt81("", "TCP"), ""},
		"a record with no ports serves numbered targets": {twoPorts, record("vm"), "http=8080"},
	} {
		t.Run(sentence, func(t *testing.T) {
			got := ""
			for _, port := range recordPorts(c.record, c.service) {
				got += fmt.Sprintf("%s=%d", *port.Name, *port.Port)
			}
			NewWithT(t).Expect(got).To(Equal(c.want))
		})
	}
}

func TestARecordWithNoMatchingPortLeavesTheOthersIn(t *testing.T) {
	terminating := record("terminating")
	terminating.DeletionTimestamp = &metav1.Time{}
	portless := record("portless", v1alpha1.LeasedPort{Port: 53, Protocol: "UDP"})
	records := []*v1alpha1.LeasedEndpoint{portless, terminating, record("vm")}

	wanted, err := FromRecords(leasedService(" True", httpPort), records)
	g := NewWithT(t)
	g.Expect(err).To(HaveField("Reason", BeEquivalentTo(v1alpha1.ReasonNoMatchingPort)))
	g.Expect(wanted.Pack(nil)).To(ConsistOf(HaveField("Endpoints", ConsistOf(HaveField("Hostname", new("vm"))))))
}

func TestFalseRemovesTheEndpointsAndATypoAddsNone(t *testing.T) {
	g := NewWithT(t)
	records := []*v1alpha1.LeasedEndpoint{record("vm")}

	wanted, err := FromRecords(leasedService("false", httpPort), records)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(wanted.Pack(nil)).To(BeEmpty())

	wanted, _ = FromRecords(leasedService("true", httpPort), append(records, record("dead")))
	standing := &discoveryv1.EndpointSlice{Endpoints: wanted.Pack(nil)[0].Endpoints}
	wanted, err = FromRecords(leasedService("yes", httpPort), append(records, record("new")))
	g.Expect(err).To(HaveField("Reason", BeEquivalentTo(v1alpha1.ReasonInvalidAnnotation)))
	g.Expect(wanted.NoAdditions).To(BeTrue())
	wanted.KeepOnly([]*discoveryv1.EndpointSlice{standing})
	g.Expect(wanted.Pack(nil)).To(ConsistOf(HaveField("Endpoints", ConsistOf(HaveField("Hostname", new("vm"))))))
}
