package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/ctl/corefile"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// DeployDNS installs the CoreDNS for clusterset.local. With patch the cluster's own
// Corefile is made to forward to it. One that was patched before is kept up to date.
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
	configMap, err := kube.Get[corev1.ConfigMap](ctx, a.Client, corefile.ConfigMap)
	if err != nil && patch {
		return err
	}
	text := kube.OrNew(configMap).Data[corefile.Key]
	patch = patch || corefile.Patched(text)
	if patch && text == "" {
		return fmt.Errorf("this cluster has no Corefile in the ConfigMap %s: "+
			"leave out --patch-corefile, and give the printed stanza to its DNS", corefile.ConfigMap)
	}
	if _, err := corefile.Patch(text, o.ClusterIP); patch && err != nil {
		return fmt.Errorf(corefileRefused, corefile.ConfigMap, err)
	}

	if err := a.Deploy(ctx, o); err != nil {
		return err
	}
	var service corev1.Service
	if err := a.Client.Get(ctx, a.key(o.Role.Account()), &service); err != nil {
		return err
	}
	if patch {
		return a.patchCorefile(ctx, service.Spec.ClusterIP, corefile.Reloads(text))
	}
	a.printStanza(text, service.Spec.ClusterIP)
	return nil
}

const corefileRefused = "cannot change the Corefile in %s, since %w"

func (a Admin) patchCorefile(ctx context.Context, address string, reloads bool) error {
	if err := a.editCorefile(ctx, func(text string) (string, error) {
		return corefile.Patch(text, address)
	}); err != nil {
		return err
	}
	a.sayf("The Corefile in %s forwards clusterset.local to %s.", corefile.ConfigMap, address)
	if reloads {
		a.sayf("The cluster's CoreDNS reloads it by itself, usually within two minutes.")
	} else {
		a.sayf("It has no reload plugin: run `kubectl -n kube-system rollout restart deployment coredns`.")
	}
	return nil
}

func (a Admin) printStanza(text, address string) {
	a.sayf("Add this to the cluster's own Corefile, or let --patch-corefile do it:")
	for line := range strings.Lines(corefile.Stanza(text, address)) {
		a.sayf("%s", strings.TrimSuffix(line, "\n"))
	}
}

// editCorefile changes the cluster's Corefile, if it has one.
func (a Admin) editCorefile(ctx context.Context, change func(string) (string, error)) error {
	var refusal error
	_, err := writer[corev1.ConfigMap](a.Client, nil).Converge(ctx, corefile.ConfigMap,
		func(current *corev1.ConfigMap) *corev1.ConfigMap {
			text := kube.OrNew(current).Data[corefile.Key]
			if text == "" {
				return current
			}
			switch changed, err := change(text); {
			case err != nil:
				refusal = err
			case changed != text && a.DryRun:
				a.sayf("would change the Corefile in %s", corefile.ConfigMap)
			default:
				current.Data[corefile.Key] = changed
			}
			return current
		})
	if refusal != nil {
		return fmt.Errorf(corefileRefused, corefile.ConfigMap, refusal)
	}
	return err
}
