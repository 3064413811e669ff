package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// The hops from the leader to a Service's clients.

func (t *trace) imported(ctx context.Context, m *member) Finding {
	stored := m.serviceImport
	namespace, err := kube.Get[corev1.Namespace](ctx, m, client.ObjectKey{Name: t.key.Namespace})
	switch {
	case err != nil:
		return failed(err)
	case t.isShutOut(m):
		return notVisible("no exporter admits this member")
	case namespace == nil || namespace.DeletionTimestamp != nil:
		return broken("there is no Namespace %s, and Atoll makes none unless it is asked to: "+
			"run `kubectl --context %s create namespace %[1]s`, or set spec.createNamespaces", t.key.Namespace,
			m.context)
	case !m.member.Imports(t.key.Namespace):
		return broken("this member imports nothing into Namespace %s: add it to spec.importNamespaces "+
			"of its ClusterSet, unless it is Kubernetes' or Atoll's own", t.key.Namespace)
	case m.link != nil:
		return failed(m.link)
	case stored == nil:
		return broken("there is no ServiceImport: see that a member exports the Service and admits this one, " +
			"and the hops before this one")
	case m.imported == nil:
		return broken("the ServiceImport is someone else's: " +
			"delete it to let Atoll use the name, and see `atollctl check` for who made it")
	}
	if err := firstBad(stored.Status.Conditions,
		mcs.ServiceImportConditionReady,
		v1alpha1.ConditionPreferenceValid,
		v1alpha1.ConditionWeightsValid,
	); err != nil {
		return failed(err)
	}
	if mistake := keys.Mistakes(keys.ServiceImport, stored); mistake != nil {
		return failed(mistake)
	}
	partial := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionFullyImported)
	if partial != nil && partial.Reason == v1alpha1.ReasonWeightsNotFollowed {
		return failed(problem.From(partial))
	}
	return fine("%s", strings.Join(append([]string{string(m.imported.Type)}, m.imported.IPs...), " "))
}

// nothingImported is for the hops that follow a missing import.
var nothingImported = notVisible("nothing is imported")

// routing tells what the member's controller has decided, and why. What the network forces on it is for later hops.
func (t *trace) routing(_ context.Context, m *member) Finding {
	if m.imported == nil {
		return nothingImported
	}
	var shares []string
	var routed int
	var excluded string
	for _, from := range m.imported.Clusters {
		switch {
		case from.Reason == routing.Excluded:
			shares = append(shares, "none to "+from.ClusterID+", which is excluded here by choice")
			if from.Ready > 0 {
				excluded = from.ClusterID
			}
		case from.Traffic == status.TrafficWithheld && from.Reason == "":
			return broken("the endpoints of %s are withheld, and this member's controller is too old to say why: "+
				"see `atollctl --context %s status`", from.ClusterID, m.context)
		case from.Traffic == status.TrafficNoPort:
			return broken("the endpoints of %s have none of the Service's agreed ports: "+
				"see its targetPort there, and that all clusters have the same ports", from.ClusterID)
		case from.Traffic == status.TrafficDNSOnly, from.Traffic == status.TrafficWithheld:
			shares = append(shares, "none to "+from.ClusterID+reasonsOf(from))
		default:
			shares = append(shares, fmt.Sprintf("%d in %s%s", from.Ready, from.ClusterID, reasonsOf(from)))
			routed += from.Ready
		}
	}
	faults := m.leftOut(routing.Reason.IsFault)
	if own := slices.DeleteFunc(slices.Clone(faults), isOfTheNetwork); len(own) > 0 {
		return brokenBy(own)
	}
	if routed == 0 && excluded != "" {
		return broken("no endpoint gets traffic: those of %s are withheld, since it is excluded here. "+
			"To use them, run `atollctl --context %s include %[1]s`", excluded, m.context)
	}
	if routed == 0 && len(faults) == 0 {
		return broken("no ready endpoint gets traffic: see the exporters' endpoints, and %s", v1alpha1.AnnotationPrefer)
	}
	if m.imported.Weights != "" {
		return fine("ready endpoints: %s, with the weights %s", problem.Few(shares, ", "), m.imported.Weights)
	}
	return fine("ready endpoints: %s", problem.Few(shares, ", "))
}

// reasonsOf follows a cluster's name.
func reasonsOf(from status.Endpoints) string {
	var reasons []string
	for _, l := range from.LeftOut {
		reasons = append(reasons, fmt.Sprintf("%d %s", l.Endpoints, l.Reason))
	}
	if reasons == nil {
		return ""
	}
	return " (" + strings.Join(reasons, ", ") + ")"
}

func (t *trace) dns(ctx context.Context, m *member) Finding {
	if f := m.dns(ctx); f.State != Fine {
		return f
	}
	return fine("%s.%s.svc.clusterset.local", t.key.Name, t.key.Namespace)
}
