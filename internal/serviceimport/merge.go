package serviceimport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/problem"
)

// Admit says why the set does not take a Service from a member.
func Admit(member *v1alpha1.MemberCluster, offer *v1alpha1.ResourceExportSpec) *problem.Problem {
	if forbidden := export.CheckNamespace(member.Name, member.Spec.Namespaces, offer.Namespace); forbidden != nil {
		return forbidden
	}
	if member.LeftOut() {
		return problem.From(member.Refusal())
	}
	if member.WithoutPodCIDRs() && !offer.Service.ProxyOnly {
		return problem.From(member.RefusedCIDRs()) // Its shards still have addresses, which may be another member's.
	}
	return nil
}

// Merge merges the valid exports of one Service, of which there is at least one, by the
// MCS API's rules. The oldest decides. existing may be nil.
func Merge(exports []*v1alpha1.ResourceExport, existing *v1alpha1.ResourceImport) v1alpha1.ResourceImportSpec {
	exports, seen := oldestFirst(exports, existing)
	oldest := exports[0].Spec
	agreed := oldest.Service.ServiceInfo.DeepCopy()
	spec := v1alpha1.ResourceImportSpec{
		Kind:        v1alpha1.KindService,
		ServiceName: oldest.ServiceName,
		Seen:        seen,
		Service:     agreed,
		Conflicts:   conflicts(exports),

		ConsulAnnotations: maps.Clone(oldest.Service.ConsulAnnotations),
	}

	agreed.Labels, agreed.Annotations = export.Crossing(agreed.Labels), export.Crossing(agreed.Annotations)
	agreed.Ports, agreed.IPFamilies = nil, nil
	var leftOut []string
	for _, export := range exports {
		contributor := v1alpha1.Contributor{
			ClusterID:        export.Spec.ClusterID,
			ConsulSync:       consulSync(export.Spec.Service),
			ExportUID:        export.UID,
			ExportGeneration: export.Generation,
		}
		var unmerged []mcs.ServicePort
		agreed.Ports, contributor.Ports, unmerged = mergePorts(agreed.Ports, export.Spec.Service.Ports)
		for _, port := range unmerged {
			leftOut = append(leftOut, fmt.Sprintf("%s (%d) of %s", port.Name, port.Port, export.Spec.ClusterID))
		}
		spec.Clusters = append(spec.Clusters, contributor)
		for _, family := range export.Spec.Service.IPFamilies {
			if !slices.Contains(agreed.IPFamilies, family) {
				agreed.IPFamilies = append(agreed.IPFamilies, family)
			}
		}
	}
	if len(leftOut) > 0 {
		spec.Conflicts = append(spec.Conflicts, tooManyPorts(leftOut))
	}
	nameAllPorts(&spec)
	return spec
}

// consulSync goes by the exported annotations too, since a member of the first release says nothing else.
func consulSync(offer *v1alpha1.ServiceOffer) v1alpha1.ConsulSync {
	return cmp.Or(offer.ConsulSync, export.ConsulSync(offer.Annotations))
}

// mergePorts adds one member's ports to the union. It returns what each is called there, and those that did not fit.
func mergePorts(
	union, offered []mcs.ServicePort,
) (_ []mcs.ServicePort, called map[string]string, leftOut []mcs.ServicePort) {
	called = map[string]string{}
	for _, port := range offered {
		sameNumber := func(p mcs.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }
		i := slices.IndexFunc(union, func(p mcs.ServicePort) bool { return p.Name == port.Name })
		if i < 0 {
			i = slices.IndexFunc(union, sameNumber)
		}
		if i < 0 && len(union) < v1alpha1.MaxPorts {
			i = len(union)
			union = append(union, *port.DeepCopy())
		}
		if i < 0 {
			leftOut = append(leftOut, port)
		} else if sameNumber(union[i]) {
			called[port.Name] = union[i].Name
		}
	}
	return union, called, leftOut
}

// nameAllPorts names a port that was alone in its own Service, and is not in the
// union: of several ports of a Service, each needs a name.
func nameAllPorts(spec *v1alpha1.ResourceImportSpec) {
	ports := spec.Service.Ports
	find := func(name string) int {
		return slices.IndexFunc(ports, func(p mcs.ServicePort) bool { return p.Name == name })
	}
	i := find("")
	if i < 0 || len(ports) == 1 {
		return
	}
	base := fmt.Sprintf("%s-%d", strings.ToLower(string(ports[i].Protocol)), ports[i].Port)
	name := base
	for n := 2; find(name) >= 0; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	ports[i].Name = name
	for _, contributor := range spec.Clusters {
		for own, agreed := range contributor.Ports {
			contributor.Ports[own] = cmp.Or(agreed, name)
		}
	}
}
