package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/network"
)

// member is one cluster's part in a run.
type member struct {
	client.Client
	id, image string
	set       *v1alpha1.ClusterSet
	// paths are by the peer's cluster ID.
	paths map[string]v1alpha1.Path
	// gateway is a Node's name, or empty.
	gateway string
	// nodes are where the Pods run.
	nodes              []string
	namespace, service string

	made    []client.Object
	servers []*corev1.Pod
	checks  []Check
}

// newMembers reads each context, and sees that they are members of one set. It changes nothing.
func newMembers(ctx context.Context, o Options, runName string) (members []*member, _ error) {
	for i, name := range slices.Sorted(maps.Keys(o.Clients)) {
		m := &member{
			Client:    o.Clients[name],
			image:     o.Image,
			namespace: cmp.Or(o.PodNamespace, runName),
			service:   fmt.Sprint(runName, "-", i),
		}
		switch err := m.read(ctx, o.Namespace); {
		case err != nil:
			return nil, fmt.Errorf("context %s: %w", name, err)
		case i > 0 && membership.FindPeer(&members[0].set.Status, m.id) == nil:
			return nil, fmt.Errorf(
				"context %s is the member %s, which is no peer of %s: give different members of one set",
				name, m.id, members[0].id)
		}
		members = append(members, m)
	}
	for _, m := range members {
		if err := m.readPaths(ctx, members); err != nil {
			return nil, err
		}
	}
	return members, nil
}

// read fills in the member's set, ID, image and Nodes. namespace is Atoll's.
func (m *member) read(ctx context.Context, namespace string) (err error) {
	m.set, err = clusterset.Member(ctx, m, namespace)
	switch {
	case m.set == nil:
		return cmp.Or(err, fmt.Errorf("it is no member of a set in Namespace %s", namespace))
	case !m.set.Imports(m.namespace):
		return fmt.Errorf("it does not import into Namespace %s: name one with --pod-namespace", m.namespace)
	}
	m.id = m.set.Spec.ClusterID

	gateway, gatewayErr := kube.Get[v1alpha1.ClusterGateway](ctx, m,
		client.ObjectKey{Namespace: namespace, Name: v1alpha1.ActiveGatewayName})
	controller, controllerErr := kube.Get[appsv1.Deployment](ctx, m,
		client.ObjectKey{Namespace: namespace, Name: manifests.Member.Account()})
	nodes, nodesErr := kube.ListNodes(ctx, m)
	switch err := errors.Join(gatewayErr, controllerErr, nodesErr); {
	case err != nil:
		return err
	case gateway == nil && !m.set.Offers(v1alpha1.PathProxy):
		return errors.New("it has no gateway: see `atollctl status`")
	case m.image == "" && controller == nil:
		return errors.New("its controller is no Deployment: give Atoll's image with --image")
	case m.image == "":
		m.image = controller.Spec.Template.Spec.Containers[0].Image
	}
	if m.set.Offers(v1alpha1.PathTunnel) {
		m.gateway = kube.OrNew(gateway).Spec.NodeName
	}
	m.nodes = chooseNodes(m.gateway, nodes)
	if len(m.nodes) == 0 {
		return errors.New("it has no ready Linux Node to run a Pod")
	}
	return nil
}

// readPaths fills in the path to each other member of the run.
func (m *member) readPaths(ctx context.Context, all []*member) error {
	m.paths = map[string]v1alpha1.Path{}
	for _, peer := range all {
		if peer == m {
			continue
		}
		imported, err := kube.Get[v1alpha1.ClusterInfoImport](ctx, m,
			client.ObjectKey{Namespace: m.set.Namespace, Name: peer.id})
		if err != nil {
			return err
		}
		if imported == nil {
			return fmt.Errorf("%s knows no path to %s yet: see `atollctl status` in both", m.id, peer.id)
		}
		m.paths[peer.id] = status.PathTo(m.set, imported)
		if m.paths[peer.id] == v1alpha1.PathNone {
			return fmt.Errorf("%s has no path to %s: %s", m.id, peer.id, imported.Status.PathReason)
		}
	}
	return nil
}

// chooseNodes returns two Nodes that can run a probe, or as many as there are. The gateway, if any, is the first.
func chooseNodes(gateway string, nodes []corev1.Node) (chosen []string) {
	if gateway != "" {
		chosen = append(chosen, gateway)
	}
	for _, node := range nodes {
		usable := network.NodeReady(&node) && node.Labels[corev1.LabelOSStable] == "linux"
		if usable && node.Name != gateway && len(chosen) < 2 {
			chosen = append(chosen, node.Name)
		}
	}
	return chosen
}
