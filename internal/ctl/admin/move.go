package admin

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/access"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/serviceimport/global"
)

// Move is a shift of one Service's traffic between two members.
type Move struct {
	// From and To are cluster IDs. Percent is the part of their traffic that To is to get.
	From, To string
	Percent  int
	// Convert lets a Service's selector be replaced by atoll.dev/pod-selector.
	Convert bool
	// Contexts are those that were given. A member that is not among them is looked for under its ID.
	Contexts []string
	Open     func(context string) (client.Client, error)
}

// MoveService shifts the traffic to a Service's own name and its ClusterSet IPs.
// The Admin's Namespace is the Service's.
//
// After every step all traffic goes to live endpoints, and a step that is done writes nothing.
// So the command can be stopped anywhere, and repeated.
func (a Admin) MoveService(ctx context.Context, name string, options Move) error {
	m := &move{Admin: a, Move: options, service: a.key(name)}
	defer m.close()
	if err := m.gather(ctx); err != nil {
		return err
	}
	if err := m.check(); err != nil {
		return err
	}
	if err := m.checkProxies(ctx); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{m.convert, m.setWeights, m.awaitWeights, m.makeGlobal} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	a.donef("Of the new connections to Service %s that go to the two, %s gets %d%% and %s %d%%.",
		m.service, m.To, m.Percent, m.From, 100-m.Percent)
	return nil
}

// change patches an object in one member, and says so.
func (m *move) change(ctx context.Context, s *side, obj client.Object, what string, edit func()) error {
	if m.DryRun {
		m.sayf("In %s, would %s.", s.id, what)
		return nil
	}
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	edit()
	if err := s.Patch(ctx, obj, before); err != nil {
		return fmt.Errorf("cannot %s in %s: %w", what, s.id, err)
	}
	m.sayf("In %s: %s.", s.id, what)
	return nil
}

func (m *move) annotateIn(ctx context.Context, s *side, obj client.Object, key, value string) error {
	if obj.GetAnnotations()[key] == value {
		return nil
	}
	return m.change(ctx, s, obj, fmt.Sprintf("set %s=%s on %s", key, value, describe(obj)), func() {
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: value}))
	})
}

// convert takes a selector away in the same write that names it in the annotation, so no endpoint is ever missing.
func (m *move) convert(ctx context.Context) error {
	for _, s := range m.pair() {
		if service := s.Service; len(service.Spec.Selector) > 0 {
			selector := labels.Set(service.Spec.Selector).String()
			what := fmt.Sprintf("replace the selector of %s by %s=%s", describe(service),
				v1alpha1.AnnotationPodSelector, selector)
			if err := m.change(ctx, s, service, what, func() {
				metav1.SetMetaDataAnnotation(&service.ObjectMeta, v1alpha1.AnnotationPodSelector, selector)
				service.Spec.Selector = nil
			}); err != nil {
				return err
			}
			m.sayf("%s", forGitOps(s.id, service.Name, selector))
		}
	}
	return nil
}

func forGitOps(clusterID, service, selector string) string {
	return fmt.Sprintf("If a GitOps tool applies Service %s in %s, take spec.selector out of its manifest, and add "+
		"the annotations %s: %q and %s: \"true\". Otherwise it puts the selector back, and local clients stay local.",
		service, clusterID, v1alpha1.AnnotationPodSelector, selector, v1alpha1.AnnotationGlobal)
}

// setWeights begins with the oldest export, which decides. So a new export never gets more than its share.
func (m *move) setWeights(ctx context.Context) error {
	for _, s := range m.exporters {
		if err := m.annotateIn(ctx, s, s.export, v1alpha1.AnnotationWeights, m.weights.String()); err != nil {
			return err
		}
	}
	for _, s := range m.pair() {
		if s.export == nil {
			if err := m.export(ctx, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// export admits those whom the other side does, and that side. If neither has an export, each admits only the other.
func (m *move) export(ctx context.Context, s *side) error {
	other := m.otherThan(s)
	rule := &access.Rule{}
	if other.export != nil {
		rule, _ = access.Of(other.export) // A part that is mistyped is passed on as it holds.
	}
	created := &mcs.ServiceExport{ObjectMeta: m.meta(m.service.Name)}
	created.Annotations = map[string]string{v1alpha1.AnnotationWeights: m.weights.String()}
	callers := "every member"
	if !rule.AdmitsEveryone() {
		rule.Listed = slices.Compact(slices.Sorted(slices.Values(append(rule.Listed, other.id))))
		maps.Copy(created.Annotations, rule.Annotations())
		callers = rule.String()
	}
	what := fmt.Sprintf("export Service %s with %s=%s (who may call: %s)",
		m.service, v1alpha1.AnnotationWeights, m.weights, callers)
	if m.DryRun {
		m.sayf("In %s, would %s.", s.id, what)
		return nil
	}
	if err := s.Create(ctx, created); err != nil {
		return fmt.Errorf("cannot %s in %s: %w", what, s.id, err)
	}
	m.sayf("In %s: %s.", s.id, what)
	return nil
}

func (m *move) awaitWeights(ctx context.Context) error {
	return m.awaitMembers(ctx, m.leader.Direct, m.leader.Namespace, func(id string, f membership.Followed) string {
		split := f.Services[m.service.String()]
		from, to := split.Shares[m.From], split.Shares[m.To]
		sends := fmt.Sprintf("sends %d%% to %s and %d%% to %s", from, m.From, to, m.To)
		switch {
		case split.Weights != m.weights.String(), len(split.Shares) == 0 && (id == m.From || id == m.To):
			return "has not acted"
		case len(split.Shares) == 0: // It does not call the Service.
			return ""
		case m.weights.NeedProxy() && !f.HasProxy:
			return "has no proxy, and " + sends
		case !isPercentOf(m.Percent, to, from+to):
			return sends
		}
		return ""
	})
}

// isPercentOf allows for a part and a whole that were rounded, but not at either end.
func isPercentOf(percent, part, whole int) bool {
	exact := float64(percent*whole) / 100
	if percent == 0 || percent == 100 {
		return float64(part) == exact
	}
	return math.Abs(float64(part)-exact) <= 1
}

// kubeProxyLag is how long kube-proxy is given to follow a change of the slices.
const kubeProxyLag = time.Second

// makeGlobal comes last, so that the clients of the Service's own name meet only the new weights.
func (m *move) makeGlobal(ctx context.Context) error {
	for _, s := range m.pair() {
		if reaches, _ := global.Reaches(s.Service, false); !reaches {
			if err := m.annotateIn(ctx, s, s.Service, v1alpha1.AnnotationGlobal, global.On); err != nil {
				return err
			}
		}
	}
	var settledAt time.Time
	return m.await(ctx, "the Service's own name to follow", func(ctx context.Context) (string, error) {
		if pending, err := m.unsettled(ctx); pending != "" || err != nil {
			settledAt = time.Time{}
			return pending, err
		}
		if settledAt.IsZero() {
			settledAt = time.Now()
		}
		if time.Since(settledAt) < kubeProxyLag {
			return "kube-proxy was still being given time", nil
		}
		return "", nil
	})
}

func (m *move) unsettled(ctx context.Context) (string, error) {
	var pending []string
	for _, s := range m.pair() {
		name, err := status.ReadOwnName(ctx, s, s.id, m.service)
		if err != nil {
			return "", err
		}
		plan := global.Decide(name.Facts)
		switch {
		case plan.Problem != nil:
			return "", fmt.Errorf("in %s, %w", s.id, plan.Problem)
		case len(plan.Writes) > 0, slices.ContainsFunc(name.Others, endpoints.OfSelector):
			pending = append(pending, s.id+" has not acted")
		}
	}
	return strings.Join(pending, "; "), nil
}

// atollWrites reports whether a Service's endpoints can follow routing.
func atollWrites(service *corev1.Service) bool {
	return metav1.HasAnnotation(service.ObjectMeta, v1alpha1.AnnotationPodSelector) ||
		metav1.HasAnnotation(service.ObjectMeta, v1alpha1.AnnotationLeasedEndpoints)
}
