package diagnose

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/corefile"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// deployDNS is the fix for a Corefile. It takes the name of the context.
const deployDNS = "run `atollctl --context %s deploy dns --patch-corefile`"

// dns reads a member's configuration. It sends no query: `atollctl verify` does.
func (c *cluster) dns(ctx context.Context) Finding {
	if c.member == nil {
		return notVisible("it is checked once the cluster has joined")
	}
	key := client.ObjectKey{Namespace: c.member.Namespace, Name: manifests.DNS.Account()}
	server, serverErr := kube.Get[appsv1.Deployment](ctx, c, key)
	service, serviceErr := kube.Get[corev1.Service](ctx, c, key)
	config, configErr := kube.Get[corev1.ConfigMap](ctx, c, corefile.ConfigMap)
	text := kube.OrNew(config).Data[corefile.Key]
	forwardsToServer := server != nil && service != nil && corefile.Forwards(text, service.Spec.ClusterIP)
	switch err := errors.Join(serverErr, serviceErr, configErr); {
	case err != nil:
		return failed(err)
	case server != nil && server.Status.AvailableReplicas == 0:
		return broken("the Deployment %s has no available Pod: see `kubectl -n %s describe pods`", key, key.Namespace)
	case text == "":
		return notVisible("there is no Corefile in the ConfigMap %s: `atollctl verify` tries a real query",
			corefile.ConfigMap)
	case !corefile.Serves(text) && corefile.Imports(text):
		return notVisible("the Corefile does not name clusterset.local, but imports other files: " +
			"`atollctl verify` tries a real query")
	case !corefile.Serves(text):
		return broken("the cluster's Corefile does not name clusterset.local: "+deployDNS, c.context)
	case corefile.Patched(text) && !forwardsToServer:
		return broken("the cluster's Corefile forwards clusterset.local to a server that is gone: "+deployDNS,
			c.context)
	}
	return fine("the cluster's Corefile has clusterset.local")
}
