package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/paths"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/network/election"
)

// Which paths will work in a cluster that has not joined.

// prospects returns a Finding for each path. others are the Pod CIDRs of the clusters that it is to join.
func (in *installation) prospects(ctx context.Context, others podCIDRsByCluster) []Finding {
	facts, err := paths.Gather(ctx, in, in.namespace)
	if err != nil {
		return []Finding{failed(err).of("paths", in.context)}
	}
	facts.PodCIDRs, facts.Held = kube.OrNew(in.member).Spec.PodCIDRs, others
	return []Finding{
		directProspect(facts).of("Direct path", in.context),
		in.tunnelProspect(ctx, facts).of("Tunnel path", in.context),
		in.proxyProspect(ctx).of("Proxy path", in.context),
	}
}

func directProspect(facts paths.Facts) Finding {
	// Where the Nodes do not tell the Pods' addresses, nothing can be compared.
	if facts.CNIObstacle() == "" && len(facts.Nodes) > 0 {
		if obstacle := facts.CIDRObstacle(); obstacle != "" {
			return ruledOut("%s", obstacle)
		}
	}
	return notVisible("if your network carries packets between the members' Pods, give `join` a --network")
}

func (in *installation) tunnelProspect(ctx context.Context, facts paths.Facts) Finding {
	if obstacle := cmp.Or(facts.CNIObstacle(), facts.CIDRObstacle()); obstacle != "" {
		return ruledOut("%s", obstacle)
	}
	switch refusal, err := in.refusalOfAgent(ctx); {
	case err != nil:
		return failed(err)
	case refusal != nil:
		return ruledOut("the cluster does not admit the privileged agent: %v", refusal)
	}
	misplaced, judged := facts.MisplacedPods()
	if judged == 0 {
		return notVisible("no Pod runs yet, so nothing shows where the CNI takes its addresses from")
	}
	why := fmt.Sprintf("%d of %d Pods have their addresses from their Node's spec.podCIDRs, which overlap none of %s, "+
		"and the agent is admitted", judged-len(misplaced), judged, count(len(facts.Held), "other cluster"))
	if len(misplaced) > 0 {
		why += "; but " + misplaced[0] + ", so no tunnel leads to it"
	}
	if len(election.Candidates(facts.Nodes, "")) == 0 {
		why += "; label two Nodes " + v1alpha1.GatewayCandidate + "=true"
	}
	why += "; open UDP between the gateways"
	if _, known := network.CNIObstacle(facts.Leases); !known {
		why += "; a CNI that passes by the kernel's routing shows only once the agent runs"
	}
	return fine("%s", why)
}

// refusalOfAgent asks, in dry runs, whether the cluster's policies admit the agent and its privileged Namespace.
func (in *installation) refusalOfAgent(ctx context.Context) (refusal, _ error) {
	namespace, err := kube.Get[corev1.Namespace](ctx, in, client.ObjectKey{Name: in.namespace})
	if err != nil {
		return nil, err
	}
	for _, shipped := range in.objects {
		obj := shipped.DeepCopyObject().(client.Object)
		switch obj.(type) {
		case *corev1.Namespace:
		case *appsv1.DaemonSet:
			if namespace == nil { // Nothing can be tried in one that does not exist.
				obj.SetNamespace(metav1.NamespaceDefault)
			}
		default:
			continue
		}
		err := client.IgnoreAlreadyExists(in.Create(ctx, obj, client.DryRunAll))
		if !manifests.IsRefusal(err) && err != nil {
			return nil, err
		}
		if err != nil {
			return in.unlessForWantOfRights(ctx, obj, err)
		}
	}
	return nil, nil
}

// unlessForWantOfRights tells a policy's refusal from that of RBAC, which says nothing of the cluster.
func (in *installation) unlessForWantOfRights(ctx context.Context, obj client.Object, err error) (refusal, _ error) {
	need := toCreate(obj)
	if allowed, _ := in.mayI(ctx, &need); apierrors.IsForbidden(err) && !allowed {
		return nil, err
	}
	return err, nil
}

func (in *installation) proxyProspect(ctx context.Context) Finding {
	const why = "it needs no privilege, and nothing of the CNI"
	var services corev1.ServiceList
	if err := in.List(ctx, &services); err != nil {
		return failed(err)
	}
	isBalanced := func(service corev1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }
	if slices.ContainsFunc(services.Items, isBalanced) {
		return fine(why + "; the cluster has load balancers, so peers can dial it")
	}
	return fine(why + "; no Service has a load balancer yet, and without one or a NodePort it can only dial out")
}
