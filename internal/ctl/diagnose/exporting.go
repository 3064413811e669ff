package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// The hops from a Service's Pods to the leader.

func (t *trace) service(_ context.Context, m *member) Finding {
	switch {
	case m.service == nil:
		return broken("there is no Service %s: create it, or check the name and -n", t.key)
	case m.service.Spec.Type == corev1.ServiceTypeExternalName:
		return broken("it is of type ExternalName, which has no endpoints to export: use another type")
	}
	if mistake := status.ServiceMistake(m.service); mistake != nil {
		return failed(mistake)
	}
	var ports []string
	for _, port := range m.service.Spec.Ports {
		ports = append(ports, fmt.Sprintf("%d/%s to targetPort %s", port.Port, port.Protocol, &port.TargetPort))
	}
	return fine("%s, with %s", m.service.Spec.Type, cmp.Or(problem.Few(ports, ", "), "no port"))
}

func (t *trace) endpoints(ctx context.Context, m *member) Finding {
	own, err := status.ReadOwnName(ctx, m, m.id, t.key)
	if err != nil {
		return failed(err)
	}
	var all []discoveryv1.Endpoint
	servedPorts := sets.New[string]()
	for _, slice := range slices.Concat(own.Written, own.Others) {
		all = append(all, slice.Endpoints...)
		servedPorts.Insert(endpoints.PortNames(endpoints.AllPorts(slice))...)
	}
	if finding := t.leased(m, export.CountReady(all), servedPorts); finding != nil {
		return *finding
	}
	switch {
	case export.CountReady(all) == 0 && m.hasNoWeight():
		return fine("none is ready, and %s gives this cluster no traffic", v1alpha1.AnnotationWeights)
	case len(all) == 0:
		return broken("it has no endpoint: see that its selector matches a running Pod, "+
			"with `kubectl --context %s -n %s describe service %s`",
			m.context, t.key.Namespace, t.key.Name)
	case export.CountReady(all) == 0:
		return broken("0 of %d ready: see whether the Pods are ending or fail their readiness probes, "+
			"with `kubectl --context %s -n %s describe pods`",
			len(all), m.context, t.key.Namespace)
	}
	for _, port := range kube.OrNew(m.service).Spec.Ports {
		if port.TargetPort.Type == intstr.String && !servedPorts.Has(port.Name) {
			return broken("port %d has no endpoint: no Pod has a container port named %q, "+
				"so name one or change the Service's targetPort",
				port.Port, port.TargetPort.StrVal)
		}
	}
	return fine("%d of %d ready", export.CountReady(all), len(all))
}

func (t *trace) export(ctx context.Context, m *member) Finding {
	// Whoever may not read the Namespace still gets the rest.
	namespace, _ := kube.Get[corev1.Namespace](ctx, m, client.ObjectKey{Name: t.key.Namespace})
	if mistake := status.NamespaceMistake(kube.OrNew(namespace)); mistake != nil {
		return broken("%s: on the Namespace, %s", mistake.Reason, mistake.Message)
	}
	if m.export == nil {
		return broken("it is not exported: run `atollctl --context %s -n %s export service %s`",
			m.context, t.key.Namespace, t.key.Name)
	}
	err := cmp.Or(m.link, firstBad(m.export.Status.Conditions,
		mcs.ServiceExportConditionValid,
		mcs.ServiceExportConditionReady,
		mcs.ServiceExportConditionConflict,
		v1alpha1.ConditionPreferenceValid,
		v1alpha1.ConditionWeightsValid,
		v1alpha1.ConditionAccessValid,
	))
	switch mistake := keys.Mistakes(keys.ServiceExport, m.export); {
	case err != nil:
		return failedWithFix(err)
	case mistake != nil:
		return failed(mistake)
	case !meta.IsStatusConditionTrue(m.export.Status.Conditions, string(mcs.ServiceExportConditionReady)):
		return broken("the controller has not published it yet: look again in a moment, and then see its log")
	}
	if advice := firstBad(m.export.Status.Conditions, v1alpha1.ConditionAccessEnforced); advice != nil {
		return fine("published, and %v", advice)
	}
	return fine("published")
}

// hasNoWeight reports whether the Service has been moved away from a member.
func (m *member) hasNoWeight() bool {
	weights, err := routing.ParseWeights(kube.OrNew(m.export).Annotations[v1alpha1.AnnotationWeights])
	return err == nil && weights.Of(m.id, m.id) == 0
}

func (t *trace) atLeader(ctx context.Context, sources []*member) Finding {
	if t.leader == nil {
		return notVisible("no context that can be read is the leader's").of("leader", "")
	}
	return t.merging(ctx, sources).of("leader", t.leader.context)
}

// merging checks that the leader runs, hears from each exporter, and has merged each export without a conflict.
func (t *trace) merging(ctx context.Context, sources []*member) Finding {
	if err := cmp.Or(t.mergedErr, status.Controller(ctx, t.leader, t.leader.leader)); err != nil {
		return failed(err)
	}
	for _, id := range t.mergedFrom() {
		key := client.ObjectKey{Namespace: t.merged.Namespace, Name: id}
		switch exporter, err := kube.Get[v1alpha1.MemberCluster](ctx, t.leader, key); {
		case err != nil:
			return failed(err)
		case kube.OrNew(exporter).Status.State == v1alpha1.MemberUnreachable:
			return broken("%s exports it, but is Unreachable: run `atollctl status` there", id)
		}
	}
	if err := t.refusal(ctx); err != nil {
		return failed(err)
	}
	for _, m := range sources {
		if m.export != nil && !slices.Contains(t.mergedFrom(), m.id) {
			return broken("the export of %s has not arrived, or is not accepted: see `atollctl status` here and there",
				m.id)
		}
	}
	switch {
	case t.merged == nil:
		return broken("no member exports it: run `atollctl -n %s export service %s` on one that has it",
			t.key.Namespace, t.key.Name)
	case len(t.merged.Spec.Conflicts) > 0:
		return failedWithFix(problem.New(t.merged.Spec.Conflicts[0].Reason, "%s", t.merged.Spec.Conflicts[0].Message))
	}
	return fine("merged from %s", problem.Few(t.mergedFrom(), ", "))
}

// refusal returns the Problem of the first export of the Service that the leader has refused, if any.
func (t *trace) refusal(ctx context.Context) error {
	var exports v1alpha1.ResourceExportList
	err := t.leader.List(ctx, &exports,
		client.InNamespace(t.leader.leader.Namespace),
		client.MatchingFields{"spec.kind": string(v1alpha1.KindService)})
	for _, published := range exports.Items {
		if published.Spec.Key() == t.key && published.Refusal() != nil {
			return problem.From(published.Refusal())
		}
	}
	return err
}

// failedWithFix is failed, but adds the fix to a conflict, whose message tells only what comes of it.
func failedWithFix(err error) Finding {
	if p, _ := problem.Split(err); p != nil && strings.HasSuffix(p.Reason, "Conflict") {
		return broken("%s: %s: make the Service the same in those clusters", p.Reason, p.Message)
	}
	return failed(err)
}
