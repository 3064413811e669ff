package serviceimport

import (
	"testing"

	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

func TestUnserved(t *testing.T) {
	type copies = []*discoveryv1.EndpointSlice
	east := func(change func(*SliceMeta)) *discoveryv1.EndpointSlice {
		slice := direct("east", "10.1.0.1")
		meta := MetaOf(slice)
		meta.Service = "cart"
		change(&meta)
		meta.Put(slice)
		return slice
	}
	ready, unready := direct("east", "10.1.0.1"), direct("east", "10.1.0.1")
	unready.Endpoints[0].Conditions.Ready = new(false)
	withheld := east(func(m *SliceMeta) { m.Closed = true })
	inDNS := east(func(m *SliceMeta) { m.Named, m.AttachedTo = true, "" })
	splitter := direct(SplitterCluster, "10.0.0.1")

	http, ips := []mcs.ServicePort{{Name: "http"}}, []string{"10.96.0.1"}
	plain := mcs.ServiceImportSpec{IPs: ips, Ports: http}
	twoPorts := mcs.ServiceImportSpec{IPs: ips, Ports: []mcs.ServicePort{{Name: "http"}, {Name: "admin"}}}
	onlyIPv6 := mcs.ServiceImportSpec{IPs: []string{"fd00::1"}, Ports: http}
	headless := mcs.ServiceImportSpec{Type: mcs.Headless, Ports: http}
	for name, c := range map[string]struct {
		imported mcs.ServiceImportSpec
		copies   copies
		unserved bool
	}{
		"no slice":                         {plain, nil, true},
		"one ready endpoint":               {plain, copies{unready, ready}, false},
		"none that is ready":               {plain, copies{unready}, true},
		"a ready one that is withheld":     {plain, copies{withheld}, true},
		"a ready one that is only in DNS":  {plain, copies{inDNS}, true},
		"proxies before a ready one":       {plain, copies{proxied("east", ipv4, 1)}, false},
		"proxies before none":              {plain, copies{proxied("east", ipv4, 0)}, true},
		"a splitter before a ready one":    {plain, copies{splitter, weighted(direct("east", "10.1.0.1"), 1)}, false},
		"a splitter before none":           {plain, copies{splitter}, true},
		"a port that no slice has":         {twoPorts, copies{ready}, true},
		"endpoints of another family":      {onlyIPv6, copies{ready}, true},
		"headless, and in DNS":             {headless, copies{inDNS}, false},
		"headless, and withheld from that": {headless, copies{withheld}, true},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(Unserved(&c.imported, c.copies)).To(Equal(c.unserved)) })
	}
}
