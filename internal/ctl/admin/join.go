package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Networks are a member's CIDRs, the name of its Pods' network, what its tunnels let in, the paths
// that it offers, where its proxy is dialled, and whether it creates Namespaces.
// What is not set stays as it is, or is discovered.
type Networks struct {
	PodCIDRs, ServiceCIDRs []string
	Name                   *string
	Ingress                v1alpha1.Ingress
	Paths                  []v1alpha1.Path
	ProxyAddresses         []string
	CreateNamespaces       *bool
}

// Join makes this cluster a member, or gives a member a new credential. It trades
// the file's token for one that only this cluster has, and ends the file's.
func (a Admin) Join(ctx context.Context, file join.File, networks Networks) error {
	existing, err := a.existingSet(ctx, manifests.Member, file.ClusterSet, file.ClusterID)
	if err != nil {
		return err
	}
	if existing != nil && existing.Spec.Leader.ProjectedToken {
		return errors.New("this member presents a projected token, and needs no join file: " +
			"to use one, first replace projectedToken in its ClusterSet with secretName: " + names.JoinSecret)
	}
	set, secret, err := a.memberObjects(file, networks, existing)
	if err != nil {
		return err
	}
	if existing == nil {
		if err := join.RestoreExclusions(ctx, a.Client, set); err != nil {
			return err
		}
		if join.HasExclusions(set) {
			a.sayf("As before it left, this cluster has excludedClusters %v and importNamespaces %v.",
				set.Spec.ExcludedClusters, set.Spec.ImportNamespaces)
		}
	}
	// The Secret that an existing ClusterSet names is meant for this, whoever made it.
	if _, err := a.claim(ctx, secret); err != nil && existing == nil {
		return err
	}
	ofFile := join.CredentialsFor(set, secret)
	traded, err := a.keepTradedToken(ctx, ofFile, secret)
	if err != nil {
		return err
	}
	if !traded && time.Now().After(file.Expiry()) {
		return ofFile.Expired(file.Expiry())
	}
	if a.DryRun {
		if err := a.offerPaths(ctx, set, existing, nil); err != nil {
			return err
		}
		return a.apply(ctx, secret, set)
	}

	leader, err := a.connect(ctx, join.CredentialsFor(set, secret))
	if err != nil {
		return err
	}
	defer leader.Close()
	leaseBefore, err := leader.checkAdmitted(ctx)
	if err != nil {
		return err
	}
	if err := a.offerPaths(ctx, set, existing, leader); err != nil {
		return err
	}
	if !traded && ofFile.IsInvitation() {
		if err := leader.tradeToken(ctx, secret); err != nil {
			return err
		}
	}

	// A first join that is refused leaves nothing behind, and the file valid.
	// One that only times out stays, and may yet succeed.
	rollBack := func(cause error) error {
		if existing != nil {
			return cause
		}
		return errors.Join(cause, a.remove(ctx, set), a.remove(ctx, secret))
	}
	if err := a.applyMember(ctx, secret, set); err != nil {
		return rollBack(err)
	}
	heartbeatErr := a.awaitHeartbeat(ctx, set, leader, leaseBefore)
	// Another cluster can take the ID between the check and the first heartbeat.
	if idTaken, _ := problem.Split(heartbeatErr); idTaken != nil {
		return rollBack(heartbeatErr)
	}
	restored := &corev1.ConfigMap{ObjectMeta: a.meta(join.ExclusionsName)}
	if err := errors.Join(heartbeatErr, a.endFileToken(ctx, leader, ofFile), a.remove(ctx, restored)); err != nil {
		return err
	}
	a.sayProxyAddresses(ctx, set)
	a.sayf("This cluster is the member %s of the set %s. See `atollctl status`.", file.ClusterID, file.ClusterSet)
	return nil
}

// applyMember also takes out the settings that were added with kubectl, which an apply would keep.
func (a Admin) applyMember(ctx context.Context, secret *corev1.Secret, set *v1alpha1.ClusterSet) error {
	wanted := set.Spec.DeepCopy()
	if err := a.apply(ctx, secret, set); err != nil {
		return err
	}
	if slices.Equal(set.Spec.Paths, wanted.Paths) && slices.Equal(set.Spec.Proxy.Addresses, wanted.Proxy.Addresses) &&
		set.Spec.CreateNamespaces == wanted.CreateNamespaces {
		return nil
	}
	applied := client.MergeFrom(set.DeepCopy())
	set.Spec.Paths, set.Spec.Proxy, set.Spec.CreateNamespaces = wanted.Paths, wanted.Proxy, wanted.CreateNamespaces
	return a.Client.Patch(ctx, set, applied)
}

// memberObjects returns the two objects that make a cluster a member.
func (a Admin) memberObjects(
	file join.File, networks Networks, existing *v1alpha1.ClusterSet,
) (*v1alpha1.ClusterSet, *corev1.Secret, error) {
	current := kube.OrNew(existing).Spec
	podCIDRs, podErr := parseCIDRs("--pod-cidrs", networks.PodCIDRs, current.PodCIDRs)
	serviceCIDRs, serviceErr := parseCIDRs("--service-cidrs", networks.ServiceCIDRs, current.ServiceCIDRs)
	addresses, addressErr := parseProxyAddresses(networks.ProxyAddresses, current.Proxy.Addresses)
	paths := networks.Paths
	if len(paths) == 0 {
		paths = current.Paths
	}
	network := strings.TrimSpace(ptr.Deref(networks.Name, current.Network))
	var networkErr error
	if network != "" {
		networkErr = names.ValidateLabel("network", network)
	}
	secretName := cmp.Or(kube.OrNew(current.Leader).SecretName, names.JoinSecret)

	set := &v1alpha1.ClusterSet{
		ObjectMeta: a.meta(file.ClusterSet),
		Spec: v1alpha1.ClusterSetSpec{
			ClusterID: file.ClusterID,
			Leader: &v1alpha1.LeaderReference{
				Server: file.Server, Namespace: file.Namespace, SecretName: secretName,
				TLSServerName: file.TLSServerName,
			},
			PodCIDRs:     podCIDRs,
			ServiceCIDRs: serviceCIDRs,
			Network:      network,
			Ingress:      cmp.Or(networks.Ingress, current.Ingress),
			Paths:        paths,
			Proxy:        v1alpha1.ProxySettings{Addresses: addresses},
			// An earlier join may have applied these, and this one would otherwise remove them.
			ExcludedClusters: current.ExcludedClusters,
			ImportNamespaces: current.ImportNamespaces,
			CreateNamespaces: ptr.Deref(networks.CreateNamespaces, current.CreateNamespaces),
		},
	}
	secret := &corev1.Secret{
		ObjectMeta: a.meta(secretName),
		Data: map[string][]byte{
			v1alpha1.SecretKeyToken: []byte(file.Token),
			v1alpha1.SecretKeyCA:    []byte(file.CA),
		},
	}
	if file.ProxyURL != "" {
		secret.Data[v1alpha1.SecretKeyProxyURL] = []byte(file.ProxyURL)
	}
	return set, secret, errors.Join(podErr, serviceErr, addressErr, networkErr)
}

// parseCIDRs returns current if the flag was not given.
func parseCIDRs(flag string, given, current []string) (cidrs []string, err error) {
	if given == nil {
		return current, nil
	}
	for _, text := range given {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%s has %.64q, which is not a CIDR such as 10.244.0.0/16 or fd00:10::/56",
				flag, text)
		}
		cidrs = append(cidrs, prefix.Masked().String())
	}
	return cidrs, nil
}

// awaitHeartbeat waits until this cluster has renewed the Lease that was leaseBefore.
// It returns a Problem only if another cluster has the ID.
func (a Admin) awaitHeartbeat(
	ctx context.Context, set *v1alpha1.ClusterSet, leader *leaderConnection, leaseBefore *coordinationv1.Lease,
) error {
	return a.await(ctx, "a heartbeat", func(ctx context.Context) (string, error) {
		lease, err := leader.credentials.Check(ctx, leader.Cache, leader.clusterUID)
		if err != nil && leader.credentials.Explain(err).Reason == v1alpha1.ReasonClusterIDTaken {
			return "", err
		}
		if err != nil {
			return err.Error(), ctx.Err()
		}
		if err := a.Client.Get(ctx, a.key(set.Name), set); err != nil {
			return "", err
		}
		if reason := a.pendingCondition(set, v1alpha1.ConditionConnected, manifests.Member); reason != "" {
			return reason, nil
		}
		if lease == nil ||
			membership.LeaseHolder(lease) != leader.clusterUID ||
			kube.Version(lease) == kube.Version(leaseBefore) {
			return a.pendingController(manifests.Member), nil
		}
		return "", nil
	})
}
