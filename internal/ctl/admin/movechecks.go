package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/serviceimport/global"
)

// check says why the move cannot be made. Nothing has been changed yet.
func (m *move) check() error {
	if err := cmp.Or(m.checkShare(m.to), m.checkShare(m.from), m.checkPreference()); err != nil {
		return err
	}
	for _, s := range m.pair() {
		if err := cmp.Or(m.checkService(s), m.checkMember(s)); err != nil {
			return fmt.Errorf("in %s, %w", s.id, err)
		}
	}
	return m.checkSelectors()
}

// checkShare says why a side cannot take the share that it is to have.
func (m *move) checkShare(s *side) error {
	switch {
	case m.weights[s.id] == 0:
		return nil
	case !s.hasService():
		return fmt.Errorf("%s has no Service %s of its own: deploy the workload there first, or check the name and -n",
			s.id, m.service)
	case !s.hasReadyEndpoint():
		return fmt.Errorf("%s has no ready endpoint of Service %s: see `kubectl -n %s describe service %s` there",
			s.id, m.service, m.service.Namespace, m.service.Name)
	case s.set.Status.Drained:
		return fmt.Errorf("%s is drained: run `atollctl undrain %[1]s` on the leader first", s.id)
	}
	other := m.otherThan(s)
	if !other.hasService() {
		return nil
	}
	for _, port := range other.Service.Spec.Ports {
		switch own, has := s.portLike(port); {
		case !has:
			m.sayf("The Service in %s lacks port %d/%s, so that stays with %s.", s.id, port.Port, port.Protocol,
				other.id)
		case !s.serves(own):
			return fmt.Errorf("%s has no ready endpoint for port %d/%s: see the Service's targetPort there",
				s.id, port.Port, port.Protocol)
		}
	}
	return nil
}

// checkProxies refuses weights that an exporter could not follow, since it would give all to the heaviest cluster.
// Whether any other member calls the Service is not known yet.
func (m *move) checkProxies(ctx context.Context) error {
	if !m.weights.NeedProxy() {
		return nil
	}
	var needed, others []string
	_, err := callRoll(ctx, m.leader.Direct, m.leader.Namespace, func(id string, f membership.Followed) string {
		switch {
		case f.HasProxy:
		case slices.ContainsFunc(append(m.pair(), m.exporters...), func(s *side) bool { return s.id == id }):
			needed = append(needed, id)
		default:
			others = append(others, id)
		}
		return ""
	})
	if needed != nil {
		return fmt.Errorf("the weights %s need a proxy, and none runs in %s: "+
			"run `atollctl deploy member` there with proxy among its --paths", m.weights, strings.Join(needed, " and "))
	}
	if others != nil {
		m.sayf("No proxy runs in %s. Any client there is sent to the heaviest cluster.", strings.Join(others, ", "))
	}
	return err
}

// readySlices returns the Service's own that have a ready endpoint.
func (s *side) readySlices() []*discoveryv1.EndpointSlice {
	return slices.DeleteFunc(slices.Concat(s.Written, s.Others), func(slice *discoveryv1.EndpointSlice) bool {
		return export.CountReady(slice.Endpoints) == 0
	})
}

func (s *side) hasReadyEndpoint() bool { return len(s.readySlices()) > 0 }

func (s *side) portLike(wanted corev1.ServicePort) (corev1.ServicePort, bool) {
	for _, port := range s.Service.Spec.Ports {
		if port.Port == wanted.Port && port.Protocol == wanted.Protocol {
			return port, true
		}
	}
	return corev1.ServicePort{}, false
}

func (s *side) serves(port corev1.ServicePort) bool {
	return slices.ContainsFunc(s.readySlices(), func(slice *discoveryv1.EndpointSlice) bool {
		return slices.Contains(endpoints.PortNames(endpoints.AllPorts(slice)), port.Name)
	})
}

func (m *move) checkPreference() error {
	prefer := m.agreed.Prefer
	for _, s := range m.exporters {
		prefer = cmp.Or(prefer, s.export.Annotations[v1alpha1.AnnotationPrefer])
	}
	if prefer != "" && prefer != "*" {
		return fmt.Errorf("the Service is exported with %s=%s, which counts before any weight: "+
			"remove that from its ServiceExports first", v1alpha1.AnnotationPrefer, prefer)
	}
	return nil
}

func (m *move) checkService(s *side) error {
	if invalid := export.CheckService(s.set, m.service, s.Service); invalid != nil {
		return invalid
	}
	switch reaches, _ := global.Reaches(s.Service, false); {
	case !global.MayYield(s.Service):
		return errors.New("the Service is headless or has a Local traffic policy, so no weight can apply to it")
	case global.Exposed(s.Service) && !reaches:
		return fmt.Errorf("the outside can call the Service, and would then reach the Pods of %s: "+
			"if that is meant, annotate it with %s=%s first", m.otherThan(s).id, v1alpha1.AnnotationGlobal,
			global.External)
	case len(s.Service.Spec.Selector) > 0:
		return nil
	case !atollWrites(s.Service):
		return fmt.Errorf("something else writes the Service's EndpointSlices, which Atoll cannot take traffic from: "+
			"give it %s or %s", v1alpha1.AnnotationPodSelector, v1alpha1.AnnotationLeasedEndpoints)
	}
	return endpoints.BadSetting(s.Service)
}

func (m *move) checkMember(s *side) error {
	other := m.otherThan(s)
	rule, _ := access.Of(s.export) // Its condition tells of a mistake.
	switch {
	case !s.set.Imports(m.service.Namespace):
		return fmt.Errorf("nothing is imported into Namespace %s: add it to spec.importNamespaces", m.service.Namespace)
	case !rule.Admits(s.set, other.id):
		return fmt.Errorf("the ServiceExport does not admit %s, by %s: add it there first", other.id, rule)
	case slices.Contains(s.set.Spec.ExcludedClusters, other.id):
		return fmt.Errorf("%s is excluded: run `atollctl include %[1]s` there first", other.id)
	}
	return nil
}

func (m *move) checkSelectors() error {
	var where, advice []string
	for _, s := range m.pair() {
		if selector := s.Service.Spec.Selector; len(selector) > 0 && !m.Convert {
			where = append(where, s.id)
			advice = append(advice, forGitOps(s.id, m.service.Name, labels.Set(selector).String()))
		}
	}
	if where == nil {
		return nil
	}
	return fmt.Errorf("in %s, Service %s has a selector, so Kubernetes keeps its local Pods behind it whatever "+
		"the weights say. Nothing was changed.\n"+
		"Add --convert to replace spec.selector by the annotation %s, with no gap in traffic. From then on "+
		"Atoll's controller writes the Service's EndpointSlices, each port is ready by itself, "+
		"and there is no Endpoints object.\n%s",
		strings.Join(where, " and "), m.service, v1alpha1.AnnotationPodSelector, strings.Join(advice, "\n"))
}
