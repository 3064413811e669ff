package global

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// Facts are what a member has under one Service's name. The objects are the cache's own.
type Facts struct {
	// Self is the member's cluster ID.
	Self string
	// Service is the one of that name. Derived is its import's. Either may be nil.
	Service, Derived *corev1.Service
	// Imported are the importer's slices, and Copies those that exist of them.
	Imported, Copies []*discoveryv1.EndpointSlice
	// Written are the slices that Atoll writes for the Service, from its Pods or its leased records.
	Written []*discoveryv1.EndpointSlice
}

// Plan is what those slices should be.
type Plan struct {
	// Wanted has each copy, and each written slice, by name. It is nil for a copy that is to go.
	Wanted map[string]*discoveryv1.EndpointSlice
	// Writes are for export.WriteInOrder. There are none if all is as wanted.
	Writes  []export.Write
	Problem *problem.Problem
}

// Decide returns the Plan for some Facts.
func Decide(f Facts) Plan {
	p := Plan{Wanted: map[string]*discoveryv1.EndpointSlice{}}
	reaches := false
	if f.Service != nil && f.Service.DeletionTimestamp == nil {
		reaches, p.Problem = Reaches(f.Service, len(f.Copies) > 0)
	}
	if reaches && f.Derived != nil {
		mismatch := f.mismatch()
		p.Problem = problem.Join(p.Problem, mismatch)
		if mismatch == nil {
			p.planCopies(f)
		}
	}
	p.planRemovals(f)

	yielded := map[*discoveryv1.EndpointSlice][]string{}
	for _, written := range f.Written {
		yielded[written] = p.portsToYield(f, written)
	}
	for _, written := range f.Written {
		p.planYield(written, yielded[written])
	}
	return p
}

func isHeadless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

// mismatch says why the Service can take nothing from its import.
func (f Facts) mismatch() *problem.Problem {
	if isHeadless(f.Service) != isHeadless(f.Derived) {
		return invalid("%s is ignored, since only one of the Service and its import is headless: make them alike",
			v1alpha1.AnnotationGlobal)
	}
	matches := func(port corev1.ServicePort) bool {
		_, ok := endpoints.NameOfPort(f.Derived, port)
		return ok
	}
	if !isHeadless(f.Service) && !slices.ContainsFunc(f.Service.Spec.Ports, matches) {
		return problem.New(v1alpha1.ReasonNoMatchingPort,
			"%s does nothing, since the import has none of the Service's ports, by number or by name",
			v1alpha1.AnnotationGlobal)
	}
	return nil
}

func (p *Plan) planCopies(f Facts) {
	existing := make(map[string]*discoveryv1.EndpointSlice, len(f.Copies))
	for _, slice := range f.Copies {
		existing[slice.Name] = slice
	}
	for _, source := range f.Imported {
		meta := serviceimport.MetaOf(source)
		chosen := meta.Attached()
		if isHeadless(f.Service) {
			chosen = meta.Named
		}
		hasFamily := slices.Contains(f.Service.Spec.IPFamilies, corev1.IPFamily(source.AddressType))
		if !chosen || !hasFamily || meta.ClusterID == f.Self {
			continue
		}
		name := names.GlobalSlice(source.Name)
		before, wanted := existing[name], f.copyOf(source, existing[name])
		p.Wanted[name] = wanted
		if !equality.Semantic.DeepEqual(before, wanted) {
			p.Writes = append(p.Writes, export.Write{
				Name:        name,
				Before:      movable(before),
				After:       movable(wanted),
				EndsTraffic: before != nil && servedPorts(wanted) < servedPorts(before),
			})
		}
	}
}

// copyOf returns existing, which may be nil, as the copy of an imported slice.
func (f Facts) copyOf(source, existing *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{}
	if existing != nil {
		slice = existing.DeepCopy()
	}
	slice.Labels = labels.Merge(slice.Labels, labels.Set{
		discoveryv1.LabelServiceName: f.Service.Name,
		discoveryv1.LabelManagedBy:   v1alpha1.GlobalSliceManager,
		mcs.LabelSourceCluster:       source.Labels[mcs.LabelSourceCluster], // No exporter takes a slice that has it.
	})
	if isHeadless(f.Service) {
		slice.Labels[corev1.IsHeadlessService] = ""
	}
	slice.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Service", Name: f.Service.Name, UID: f.Service.UID},
	}
	delete(slice.Annotations, v1alpha1.AnnotationRoutingReason)
	if reason := source.Annotations[v1alpha1.AnnotationRoutingReason]; reason != "" {
		metav1.SetMetaDataAnnotation(&slice.ObjectMeta, v1alpha1.AnnotationRoutingReason, reason)
	}
	if _, listsProxies := serviceimport.ListsProxies(source); listsProxies {
		metav1.SetMetaDataAnnotation(&slice.ObjectMeta, v1alpha1.AnnotationListsProxies, "true")
	}
	slice.AddressType, slice.Ports, slice.Endpoints = source.AddressType, f.ownPorts(source), f.endpointsOf(source)
	return slice
}

// ownPorts returns the ports on which a slice gets traffic, under the Service's names.
func (f Facts) ownPorts(source *discoveryv1.EndpointSlice) (ports []discoveryv1.EndpointPort) {
	for _, own := range f.Service.Spec.Ports {
		agreed, found := endpoints.NameOfPort(f.Derived, own)
		if i := slices.Index(endpoints.PortNames(source.Ports), agreed); found && i >= 0 {
			port := source.Ports[i].DeepCopy()
			port.Name = &own.Name
			ports = append(ports, *port)
		}
	}
	return ports
}

// endpointsOf leaves the hostnames behind, since each cluster may have a Pod of the same name.
func (f Facts) endpointsOf(source *discoveryv1.EndpointSlice) []discoveryv1.Endpoint {
	all := source.DeepCopy().Endpoints
	for i := range all {
		all[i].Hostname = nil
		if f.Service.Spec.TrafficDistribution == nil {
			all[i].Hints = nil
		}
	}
	return all
}

// movable returns the endpoints that could move between copies. Many list the proxies at once, so those do not.
func movable(slice *discoveryv1.EndpointSlice) []discoveryv1.Endpoint {
	if slice == nil || slice.Annotations[v1alpha1.AnnotationListsProxies] != "" {
		return nil
	}
	return slice.Endpoints
}

func servedPorts(slice *discoveryv1.EndpointSlice) int {
	if export.CountReady(slice.Endpoints) == 0 {
		return 0
	}
	return len(slice.Ports)
}

func (p *Plan) planRemovals(f Facts) {
	sources := make(map[string]*discoveryv1.EndpointSlice, len(f.Imported))
	for _, source := range f.Imported {
		sources[names.GlobalSlice(source.Name)] = source
	}
	for _, existing := range f.Copies {
		if p.Wanted[existing.Name] != nil {
			continue
		}
		// A copy may wait for the slice that is to take its traffic only while it has no dead endpoint.
		source := sources[existing.Name]
		isCurrent := source != nil && f.Service != nil && source.Labels[mcs.LabelServiceName] != "" &&
			equality.Semantic.DeepEqual(existing.Endpoints, f.endpointsOf(source))
		p.Wanted[existing.Name] = nil
		p.Writes = append(p.Writes,
			export.Write{Name: existing.Name, Before: movable(existing), EndsTraffic: true, Yields: isCurrent})
	}
}

// portsToYield returns those of a written slice that routing gives to others, and that a copy is ready for.
func (p *Plan) portsToYield(f Facts, written *discoveryv1.EndpointSlice) (yielded []string) {
	if f.Service == nil || f.Derived == nil || !MayYield(f.Service) {
		return nil
	}
	// Routing has no say about a port that this cluster does not export.
	exported := serviceimport.RecordedAgreement(f.Derived.Annotations).Contributors()[f.Self]
	for _, own := range endpoints.PortNames(endpoints.AllPorts(written)) {
		agreed, isExported := ptr.Deref(exported, v1alpha1.Contributor{}).Ports[own]
		if isExported && !f.isRouted(written.AddressType, agreed) && p.isServed(written.AddressType, own) {
			yielded = append(yielded, own)
		}
	}
	return yielded
}

// MayYield reports whether a Service can do without its own endpoints. Under
// a Local traffic policy no others count, and DNS goes by no port.
func MayYield(service *corev1.Service) bool {
	return !isHeadless(service) &&
		ptr.Deref(service.Spec.InternalTrafficPolicy, "") != corev1.ServiceInternalTrafficPolicyLocal &&
		service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal
}

// isRouted reports whether the derived Service leads straight to this cluster's endpoints on a port.
func (f Facts) isRouted(family discoveryv1.AddressType, port string) bool {
	return slices.ContainsFunc(f.Imported, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[mcs.LabelSourceCluster] == f.Self && slice.Labels[discoveryv1.LabelServiceName] != "" &&
			slice.AddressType == family && slices.Contains(endpoints.PortNames(slice.Ports), port)
	})
}

func (p *Plan) isServed(family discoveryv1.AddressType, port string) bool {
	for _, slice := range p.Wanted {
		if slice != nil && slice.AddressType == family && servedPorts(slice) > 0 &&
			slices.Contains(endpoints.PortNames(slice.Ports), port) {
			return true
		}
	}
	return false
}

func (p *Plan) planYield(written *discoveryv1.EndpointSlice, yielded []string) {
	was := endpoints.YieldedPorts(written)
	if slices.Equal(was, yielded) {
		return
	}
	wanted := written.DeepCopy()
	endpoints.SetPorts(wanted, endpoints.AllPorts(written), yielded)
	p.Wanted[written.Name] = wanted
	onlyLoses := !slices.ContainsFunc(was, func(port string) bool { return !slices.Contains(yielded, port) })
	p.Writes = append(p.Writes, export.Write{Name: written.Name, EndsTraffic: onlyLoses, Yields: onlyLoses})
}

// Apply returns current, which may be nil, as one of the Plan's writes leaves it. Nil is no slice.
func (p *Plan) Apply(w export.Write, current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	wanted := p.Wanted[w.Name].DeepCopy()
	switch {
	case wanted != nil && !serviceimport.IsGlobalCopy(wanted):
		if current != nil { // All else in it is for its own writer.
			endpoints.SetPorts(current, endpoints.AllPorts(current), endpoints.YieldedPorts(wanted))
		}
		return current
	case wanted == nil && (current == nil || len(w.After) == 0):
		return nil
	case wanted == nil:
		wanted = current // It stays for the endpoints that cannot move out yet.
	}
	if movable(wanted) != nil || len(w.After) > 0 {
		wanted.Endpoints = w.After
	}
	return wanted.DeepCopy()
}
