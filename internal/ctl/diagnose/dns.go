package diagnose

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/clusterdns"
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
	setup, setupErr := clusterdns.Read(ctx, c)
	if err := errors.Join(serverErr, serviceErr, setupErr); err != nil {
		return failed(err)
	}
	if server != nil && server.Status.AvailableReplicas == 0 {
		return broken("the Deployment %s has no available Pod: see `kubectl -n %s describe pods`", key, key.Namespace)
	}
	var each []Finding
	for _, place := range setup.Needed {
		forwards := server != nil && service != nil && place.Forwards(setup.ConfigMap(place), service.Spec.ClusterIP)
		each = append(each, c.dnsPlace(setup, place, forwards))
	}
	return worst(each, notVisible("there is no Corefile in the ConfigMap %s: `atollctl verify` tries a real query",
		clusterdns.Corefile.ObjectKey()))
}

// dnsPlace checks one place that must have the zone. forwards is set if that leads to Atoll's running server.
func (c *cluster) dnsPlace(setup clusterdns.Setup, place clusterdns.Place, forwards bool) Finding {
	switch configMap := setup.ConfigMap(place); {
	case place.Patched(configMap) && !forwards:
		return broken("the %s forwards clusterset.local to a server that is gone: "+deployDNS, place, c.context)
	case place.Serves(configMap):
		return fine("the %s has clusterset.local", place)
	case setup.MayServeOtherwise(place):
		return notVisible("the %s does not name clusterset.local, but other files may: "+
			"`atollctl verify` tries a real query", place)
	}
	return broken("the %s does not name clusterset.local: "+deployDNS, place, c.context)
}
