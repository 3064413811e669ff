package admin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// leaderTimeout is how long the leader is given to answer.
const leaderTimeout = 5 * time.Second

// Networks are a member's CIDRs, and the name of its Pods' network. What is nil stays as it is, or is discovered.
type Networks struct {
	PodCIDRs, ServiceCIDRs []string
	Name                   *string
}

// Join makes this cluster a member, or gives a member a new credential.
func (a Admin) Join(ctx context.Context, file join.File, networks Networks) error {
	standing, err := a.standingSet(ctx, manifests.Member, file.ClusterSet, file.ClusterID)
	if err != nil {
		return err
	}
	set, secret, err := a.membership(file, networks, standing)
	if err != nil {
		return err
	}
	// The Secret that a standing ClusterSet names is meant for this, whoever made it.
	if err := a.claim(ctx, secret); err != nil && standing == nil {
		return err
	}
	credentials := join.CredentialsFor(set, secret)
	if time.Now().After(file.Expiry()) {
		return credentials.Expired(file.Expiry())
	}
	if a.DryRun {
		return errors.Join(a.apply(ctx, secret), a.apply(ctx, set))
	}

	leader, clusterUID, err := a.greet(ctx, credentials)
	if err != nil {
		return err
	}
	defer leader.Close()
	if admitted, err := kube.Get[v1alpha1.MemberCluster](ctx, leader.Direct, leader.Key(file.ClusterID)); err != nil {
		return credentials.Explain(err)
	} else if admitted == nil {
		return fmt.Errorf("the set has not admitted %q: run `atollctl create membertoken %[1]s --output-file FILE` on the leader, and join with that file", file.ClusterID)
	}
	if foreign := credentials.Foreign(); foreign != nil {
		return foreign
	}
	_, before, err := credentials.Check(ctx, leader, clusterUID)
	if err != nil {
		return err
	}

	err = a.apply(ctx, secret)
	if err == nil {
		err = a.apply(ctx, set)
	}
	refused := err != nil
	if !refused {
		err = a.awaitMembership(ctx, set, credentials, leader, clusterUID, before)
		taken, _ := problem.Split(err) // Another cluster took the ID between our check and our first heartbeat.
		refused = taken != nil
	}
	if refused && standing == nil {
		return errors.Join(err, a.remove(ctx, set), a.remove(ctx, secret))
	}
	if err == nil {
		a.sayf("This cluster is the member %s of the set %s. See `atollctl status`.", file.ClusterID, file.ClusterSet)
	}
	return err
}

// membership returns the two objects that make a cluster a member.
func (a Admin) membership(file join.File, networks Networks, standing *v1alpha1.ClusterSet) (*v1alpha1.ClusterSet, *corev1.Secret, error) {
	was := kube.OrNew(standing).Spec
	podCIDRs, badPods := parseCIDRs("--pod-cidrs", networks.PodCIDRs, was.PodCIDRs)
	serviceCIDRs, badServices := parseCIDRs("--service-cidrs", networks.ServiceCIDRs, was.ServiceCIDRs)
	leader := &v1alpha1.LeaderReference{Server: file.Server, Namespace: file.Namespace, SecretName: names.JoinSecret}
	if standing != nil {
		leader.SecretName = was.Leader.SecretName
	}
	set := &v1alpha1.ClusterSet{
		ObjectMeta: a.meta(file.ClusterSet),
		Spec: v1alpha1.ClusterSetSpec{
			ClusterID: file.ClusterID, Leader: leader, PodCIDRs: podCIDRs, ServiceCIDRs: serviceCIDRs,
			Network: strings.TrimSpace(ptr.Deref(networks.Name, was.Network)),
		},
	}
	var badName error
	if set.Spec.Network != "" {
		badName = names.ValidateLabel("network", set.Spec.Network)
	}
	secret := &corev1.Secret{
		ObjectMeta: a.meta(leader.SecretName),
		Data:       map[string][]byte{v1alpha1.SecretKeyToken: []byte(file.Token), v1alpha1.SecretKeyCA: []byte(file.CA)},
	}
	return set, secret, errors.Join(badPods, badServices, badName)
}

func parseCIDRs(flag string, given, standing []string) (cidrs []string, err error) {
	if given == nil {
		return standing, nil
	}
	for _, text := range given {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%s has %.64q, which is not a CIDR such as 10.244.0.0/16 or fd00:10::/56", flag, text)
		}
		cidrs = append(cidrs, prefix.Masked().String())
	}
	return cidrs, nil
}

// greet connects to the leader as the member's controller will.
func (a Admin) greet(ctx context.Context, credentials join.Credentials) (*leadercache.Cache, string, error) {
	clusterUID, err := join.ClusterUID(ctx, a.Client)
	if err != nil {
		return nil, "", err
	}
	credentials.Proxy = a.Proxies[credentials.Server]
	leader, err := credentials.Dial(ctx)
	if err != nil {
		return nil, "", err
	}
	a.sayf("Contacting the leader at %s...", credentials.Server)
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	// A RoleBinding that was made a moment ago may not count yet.
	denied := func(err error) bool { return credentials.Explain(err).Reason == v1alpha1.ReasonAccessDenied }
	if err := retry.OnError(wait.Backoff{Duration: 250 * time.Millisecond, Steps: 5}, denied, func() error {
		_, _, err := credentials.Check(ctx, leader, clusterUID)
		return err
	}); err != nil {
		leader.Close()
		return nil, "", err
	}
	return leader, clusterUID, nil
}

// awaitMembership waits for a heartbeat since the Lease was before. It returns a Problem only if the ID is taken.
func (a Admin) awaitMembership(ctx context.Context, set *v1alpha1.ClusterSet, credentials join.Credentials, leader *leadercache.Cache, clusterUID string, before *coordinationv1.Lease) error {
	return a.await(ctx, "a heartbeat", func(ctx context.Context) (string, error) {
		_, lease, err := credentials.Check(ctx, leader, clusterUID)
		if err != nil && credentials.Explain(err).Reason == v1alpha1.ReasonClusterIDTaken {
			return "", err
		} else if err != nil {
			return err.Error(), ctx.Err()
		}
		if err := a.Client.Get(ctx, a.key(set.Name), set); err != nil {
			return "", err
		}
		if obstacle := a.pendingCondition(set, v1alpha1.ConditionConnected, manifests.Member); obstacle != "" {
			return obstacle, nil
		}
		if lease == nil || membership.LeaseHolder(lease) != clusterUID || kube.Version(lease) == kube.Version(before) {
			return a.silent(manifests.Member), nil
		}
		return "", nil
	})
}
