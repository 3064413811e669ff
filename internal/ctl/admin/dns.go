package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/clusterdns"
	"atoll.dev/atoll/internal/ctl/corefile"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// DeployDNS installs the CoreDNS for clusterset.local. With patch the cluster's own
// DNS is made to forward to it. One that was patched before is kept up to date.
func (a Admin) DeployDNS(ctx context.Context, o manifests.Options, patch bool) error {
	o.ClusterIP = strings.TrimSpace(o.ClusterIP)
	if _, err := netip.ParseAddr(o.ClusterIP); o.ClusterIP != "" && err != nil {
		return fmt.Errorf("--cluster-ip is %.64q: give a free address of the Service CIDR, such as 10.96.0.53",
			o.ClusterIP)
	}
	if a.DryRun {
		err := a.Deploy(ctx, o)
		a.printStanza("", cmp.Or(o.ClusterIP, "CLUSTER-IP-OF-THE-SERVICE"))
		return err
	}
	if err := a.requireDeployed(ctx, manifests.Member); err != nil {
		return err
	}
	// Someone who does not ask for the patch need not be allowed to read the Corefile.
	setup, err := clusterdns.Read(ctx, a.Client)
	if err != nil && patch {
		return err
	}
	switch refusal := setup.CheckPatch(); {
	case patch && refusal != nil:
		return refusal
	case refusal == nil && setup.IsPatched():
		patch = true
	}

	if err := a.Deploy(ctx, o); err != nil {
		return err
	}
	var service corev1.Service
	if err := a.Client.Get(ctx, a.key(o.Role.Account()), &service); err != nil {
		return err
	}
	if patch {
		return a.patchClusterDNS(ctx, setup, service.Spec.ClusterIP)
	}
	a.printStanza(setup.Text(clusterdns.Corefile), service.Spec.ClusterIP)
	for _, place := range setup.Needed {
		if place != clusterdns.Corefile {
			a.sayf("In this cluster, the zone belongs in the %s.", place)
		}
	}
	return nil
}

func (a Admin) patchClusterDNS(ctx context.Context, setup clusterdns.Setup, address string) error {
	// These go first: a zone that is both in the Corefile and in a file that it imports would stop CoreDNS.
	if err := a.revertClusterDNS(ctx, setup.Needed...); err != nil {
		return err
	}
	for _, place := range setup.Needed {
		patch := func(configMap *corev1.ConfigMap) error { return place.Patch(configMap, address) }
		if err := a.editClusterDNS(ctx, place, patch); err != nil {
			return err
		}
		a.sayf("The %s forwards clusterset.local to %s.", place, address)
		if clusterdns.IsRewritten(setup.ConfigMap(place)) {
			a.sayf("But it is marked as the platform's, which may put it back: if so, use the platform's own setting.")
		}
	}
	if text := setup.Text(clusterdns.Corefile); text == "" || corefile.Reloads(text) {
		a.sayf("The cluster's DNS reloads that by itself, usually within two minutes.")
	} else {
		a.sayf("The Corefile has no reload plugin: run `kubectl -n kube-system rollout restart deployment coredns`.")
	}
	return nil
}

// revertClusterDNS takes the zone out of every place that was patched, but for those that stay.
func (a Admin) revertClusterDNS(ctx context.Context, stay ...clusterdns.Place) error {
	for _, place := range clusterdns.Places {
		if slices.Contains(stay, place) {
			continue
		}
		if err := a.editClusterDNS(ctx, place, place.Revert); err != nil {
			return err
		}
	}
	return nil
}

func (a Admin) printStanza(text, address string) {
	a.sayf("Add this to the cluster's own Corefile, or let --patch-corefile do it:")
	for line := range strings.Lines(corefile.Stanza(text, address)) {
		a.sayf("%s", strings.TrimSuffix(line, "\n"))
	}
}

// editClusterDNS makes the place's ConfigMap if there is none. One that it has made goes again once it is empty.
func (a Admin) editClusterDNS(ctx context.Context, place clusterdns.Place, change func(*corev1.ConfigMap) error) error {
	var refusal error
	_, err := writer[corev1.ConfigMap](a.Client, nil).Converge(ctx, place.ObjectKey(),
		func(current *corev1.ConfigMap) *corev1.ConfigMap {
			changed := current.DeepCopy()
			if changed == nil {
				changed = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: managedBy(v1alpha1.ManagedByCLI)}}
			}
			refusal = change(changed)
			switch {
			case refusal != nil, changed.Data[place.Key] == kube.OrNew(current).Data[place.Key]:
				return current
			case a.DryRun:
				a.sayf("would change the %s", place)
				return current
			case len(changed.Data) == 0 && changed.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByCLI:
				return nil
			}
			return changed
		})
	return cmp.Or(refusal, err)
}
