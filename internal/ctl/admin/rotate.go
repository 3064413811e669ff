package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/keys"
	"atoll.dev/atoll/internal/network/proxy/replicas"
)

// RotateProxyKey gives a member's proxies a second key, and drops the first once no link depends on it.
// If it is cut short, both keys stay, and the next run goes on from there.
func (a Admin) RotateProxyKey(ctx context.Context) error {
	set, secret, err := a.proxyKey(ctx)
	if err != nil {
		return err
	}
	if a.DryRun {
		a.sayf("would add a new key to %s, and drop the old one once every linked peer has accepted that",
			describe(secret))
		return nil
	}
	_, begun := secret.Data[keys.Next]
	if begun {
		a.sayf("Going on with the rotation that was begun before.")
	} else if err := a.addNextKey(ctx, secret); err != nil {
		return err
	}
	next, err := keys.Parse(secret.Data[keys.Next])
	if err != nil {
		return fmt.Errorf("%s in %s is not a private key (%w): take that entry out, and run this again",
			keys.Next, describe(secret), err)
	}

	pending := func(ctx context.Context) (string, error) { return a.pendingKey(ctx, set, next.Public) }
	if a.Wait == 0 {
		if reason, err := pending(ctx); err != nil {
			return err
		} else if reason != "" {
			a.sayf("Both keys are valid for now, since %s. Run this again to drop the old one.", reason)
			return nil
		}
	}
	if err := a.await(ctx, "the peers to accept the new key", pending); err != nil {
		return fmt.Errorf("%w; both keys stay valid, and running this again goes on from here", err)
	}
	return a.dropOldKey(ctx, secret)
}

func (a Admin) proxyKey(ctx context.Context) (*v1alpha1.ClusterSet, *corev1.Secret, error) {
	set, err := clusterset.Member(ctx, a.Client, a.Namespace)
	if err != nil {
		return nil, nil, err
	}
	if set == nil {
		return nil, nil, fmt.Errorf("this cluster is no member of a set in Namespace %s: "+
			"use a member's --context and -n", a.Namespace)
	}
	if !slices.Contains(set.Spec.Paths, v1alpha1.PathProxy) {
		return nil, nil, fmt.Errorf("%s does not offer the Proxy path, so no key is in use", set.Spec.ClusterID)
	}
	secret, err := kube.Get[corev1.Secret](ctx, a.Client, a.key(names.ProxySecret))
	if err == nil && secret == nil {
		err = fmt.Errorf("there is no Secret %s yet: %s", names.ProxySecret, a.pendingController(manifests.Member))
	}
	return set, secret, err
}

func (a Admin) addNextKey(ctx context.Context, secret *corev1.Secret) error {
	next, err := keys.Generate()
	if err != nil {
		return err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[keys.Next] = next
	if err := a.Client.Update(ctx, secret); err != nil {
		return fmt.Errorf("cannot add a key to %s: %w", describe(secret), err)
	}
	a.sayf("Added a new key to %s.", describe(secret))
	return nil
}

// dropOldKey writes against the version that was read, so it never promotes a key for which it has not waited.
func (a Admin) dropOldKey(ctx context.Context, secret *corev1.Secret) error {
	secret.Data[keys.Current] = secret.Data[keys.Next]
	delete(secret.Data, keys.Next)
	if err := a.Client.Update(ctx, secret); err != nil {
		return fmt.Errorf("cannot drop the old key (%w): run this again", err)
	}
	a.sayf("The proxies use the new key, and the old one is dropped.")
	return nil
}

// pendingKey is for await: it is "" once the key is published, and every link uses it.
func (a Admin) pendingKey(ctx context.Context, set *v1alpha1.ClusterSet, public string) (string, error) {
	if err := a.Client.Get(ctx, a.key(set.Name), set); err != nil {
		return "", err
	}
	if !slices.Contains(kube.OrNew(set.Status.Proxy).PublicKeys, public) {
		return a.pendingController(manifests.Member), nil
	}
	// A peer that has no link now will need the new key for its next one.
	if !meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionConnected) {
		return "this member is not connected to the leader, through which peers learn of the new key", nil
	}
	var leases coordinationv1.LeaseList
	err := a.Client.List(ctx, &leases, client.InNamespace(a.Namespace), managedBy(v1alpha1.ManagedByProxy))
	return whyOldKeyIsNeeded(replicas.Read(leases.Items).Alive(), public), err
}

func whyOldKeyIsNeeded(alive replicas.Replicas, public string) string {
	var peers []string
	for _, name := range slices.Sorted(maps.Keys(alive)) {
		if alive[name].Key != public {
			return fmt.Sprintf("the proxy %s has not loaded the new key", name)
		}
		peers = append(peers, alive[name].OnOldKey...)
	}
	if len(peers) == 0 {
		return ""
	}
	return "these peers have not accepted the new key, which reaches them through the leader: " +
		strings.Join(slices.Compact(slices.Sorted(slices.Values(peers))), ", ")
}
