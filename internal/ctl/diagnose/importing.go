package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// The hops from the leader to a Service's clients.

func (t *trace) imported(ctx context.Context, m *member) Finding {
	namespace, namespaceErr := kube.Get[corev1.Namespace](ctx, m, client.ObjectKey{Name: t.key.Namespace})
	stored, importErr := kube.Get[mcs.ServiceImport](ctx, m, t.key)
	switch err := errors.Join(namespaceErr, importErr); {
	case err != nil:
		return failed(err)
	case namespace == nil || namespace.DeletionTimestamp != nil:
		return broken("there is no Namespace %s, and Atoll makes none: "+
			"run `kubectl --context %s create namespace %[1]s`", t.key.Namespace, m.context)
	case !m.member.Imports(t.key.Namespace):
		return broken("this member imports nothing into Namespace %s: add it to spec.importNamespaces "+
			"of its ClusterSet, unless it is Kubernetes' or Atoll's own", t.key.Namespace)
	case m.link != nil:
		return failed(m.link)
	case stored == nil:
		return broken("there is no ServiceImport: see that a member exports the Service, and the hops before this one")
	case m.imported == nil:
		return broken("the ServiceImport is someone else's: " +
			"delete it to let Atoll use the name, and see `atollctl check` for who made it")
	}
	if err := firstBad(stored.Status.Conditions,
		mcs.ServiceImportConditionReady,
		v1alpha1.ConditionPreferenceValid,
	); err != nil {
		return failed(err)
	}
	return fine("%s", strings.Join(append([]string{string(m.imported.Type)}, m.imported.IPs...), " "))
}

// nothingImported is for the hops that follow a missing import.
var nothingImported = notVisible("nothing is imported")

// routing tells what the member's controller has decided, and why.
func (t *trace) routing(ctx context.Context, m *member) Finding {
	if m.imported == nil {
		return nothingImported
	}
	var shares []string
	var routed int
	for _, from := range m.imported.Clusters {
		switch {
		case from.Traffic == status.TrafficWithheld:
			return m.withheld(ctx, from)
		case from.Traffic == status.TrafficNoPort:
			return broken("the endpoints of %s have none of the Service's agreed ports: "+
				"see its targetPort there, and that all clusters have the same ports", from.ClusterID)
		case from.Traffic == status.TrafficDNSOnly:
			shares = append(shares, "none to "+from.ClusterID+explanations[from.Reason])
		case from.Reason == routing.Unreachable:
			return broken("traffic goes to %s as a last resort, though it is Unreachable: run `atollctl status` there",
				from.ClusterID)
		default:
			shares = append(shares, fmt.Sprintf("%d in %s%s", from.Ready, from.ClusterID, explanations[from.Reason]))
			routed += from.Ready
		}
	}
	if routed == 0 {
		return broken("no ready endpoint gets traffic: see the exporters' endpoints, and %s", v1alpha1.AnnotationPrefer)
	}
	return fine("ready endpoints: %s", problem.Few(shares, ", "))
}

// explanations follow a cluster's name.
var explanations = map[routing.Reason]string{
	routing.Unreachable:          " (it is Unreachable)",
	routing.TunnelDown:           " (its tunnel is down)",
	routing.NoGateway:            " (it has no gateway)",
	routing.Drained:              " (it is drained)",
	routing.NotPreferred:         " (it is not preferred)",
	routing.NameTaken:            " (the derived Service's name is taken)",
	routing.AwaitingConfirmation: " (until a better cluster has confirmed its endpoints)",
}

func (m *member) withheld(ctx context.Context, from status.Endpoints) Finding {
	switch from.Reason {
	case routing.Excluded:
		return broken("the endpoints of %s are withheld, since it is excluded here: "+
			"run `atollctl --context %s include %[1]s`", from.ClusterID, m.context)
	case routing.Unreachable:
		return broken("the endpoints of %s are withheld, since the leader hears no heartbeat from it: "+
			"run `atollctl status` there", from.ClusterID)
	case routing.TunnelDown, routing.NoGateway:
		return broken("the endpoints of %s are withheld: %s", from.ClusterID, m.tunnel(ctx, from.ClusterID).Detail)
	}
	return broken("the endpoints of %s are withheld, and this member's controller is too old to say why: "+
		"see `atollctl --context %s status`", from.ClusterID, m.context)
}

func (t *trace) dns(ctx context.Context, m *member) Finding {
	if f := m.dns(ctx); f.State != Fine {
		return f
	}
	return fine("%s.%s.svc.clusterset.local", t.key.Name, t.key.Namespace)
}

// tunnels returns the worst of those to the Service's clusters.
func (t *trace) tunnels(ctx context.Context, m *member) Finding {
	if m.imported == nil {
		return nothingImported
	}
	details := map[State][]string{}
	for _, from := range m.imported.Clusters {
		if from.ClusterID != m.id {
			f := m.tunnel(ctx, from.ClusterID)
			details[f.State] = append(details[f.State], f.Detail)
		}
	}
	for _, state := range []State{Broken, NotVisible, Fine} {
		if len(details[state]) > 0 {
			return Finding{State: state, Detail: problem.Few(details[state], "; ")}
		}
	}
	return fine("all endpoints are local")
}

func (m *member) tunnel(ctx context.Context, id string) Finding {
	key := client.ObjectKey{Namespace: m.member.Namespace, Name: id}
	peer, err := kube.Get[v1alpha1.ClusterInfoImport](ctx, m, key)
	switch {
	case err != nil:
		return failed(err)
	case peer == nil && m.member.Spec.Network != "":
		return notVisible("%s has published no gateway, so its network is not known", id)
	case peer == nil:
		return broken("%s has published no gateway: label a Node %s=true there, and see `atollctl status`",
			id, v1alpha1.GatewayCandidate)
	case m.member.SharesNetwork(&peer.Spec.ClusterInfo):
		return fine("%s is on the same network", id)
	}
	if err := cmp.Or(
		firstBad(m.member.Status.Conditions, v1alpha1.ConditionGatewayReady),
		firstBad(peer.Status.Conditions, v1alpha1.ConditionTunnelReady),
	); err != nil {
		return failed(err)
	}
	if !meta.IsStatusConditionTrue(peer.Status.Conditions, v1alpha1.ConditionTunnelReady) {
		return notVisible("no agent probes the way to %s: `atollctl verify` tries it", id)
	}
	return fine("up to %s", id)
}
