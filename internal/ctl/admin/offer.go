package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/paths"
	"atoll.dev/atoll/internal/names"
)

// This file is the part of Join that decides which paths a member offers, and tells where its proxy is dialled.

// addressTimeout is how long a controller that has just connected is given to find its proxy's addresses.
const addressTimeout = 3 * time.Second

// offerPaths chooses the paths of a first join that names none. A dry run has no leader.
func (a Admin) offerPaths(ctx context.Context, set, existing *v1alpha1.ClusterSet, leader *leaderConnection) error {
	// A user who names the paths need not be allowed to read these facts.
	facts, err := a.pathFacts(ctx, set, leader)
	if existing == nil && len(set.Spec.Paths) == 0 {
		if err != nil {
			return fmt.Errorf("cannot tell which paths this cluster can offer (%w): give --paths", err)
		}
		offered, why := paths.Choose(facts)
		set.Spec.Paths = offered
		for _, sentence := range why {
			a.sayf("%s", sentence)
		}
	} else {
		a.sayf("Offering these paths: %s.", joinPaths(set.Spec.WantedPaths(), ", "))
	}
	wantsTunnel := facts.HasAgent && slices.Contains(set.Spec.WantedPaths(), v1alpha1.PathTunnel)
	if obstacle := facts.CNIObstacle(); wantsTunnel && obstacle != "" {
		a.sayf("But no tunnel can work here: %s. Use the Proxy path, which needs nothing of the CNI.", obstacle)
	}

	if !slices.Contains(set.Spec.Paths, v1alpha1.PathProxy) {
		if len(set.Spec.Proxy.Addresses) > 0 {
			a.sayf("The proxy's addresses have no effect until this member offers the Proxy path.")
		}
		return nil
	}
	installed, err := a.isInstalled(ctx, manifests.Proxy)
	if err == nil && !installed {
		a.sayf("The proxy is not deployed, so that path carries nothing yet: run `atollctl deploy member --paths %s`.",
			strings.ToLower(joinPaths(set.Spec.Paths, ",")))
	}
	return err
}

func (a Admin) pathFacts(
	ctx context.Context, set *v1alpha1.ClusterSet, leader *leaderConnection,
) (paths.Facts, error) {
	f, err := paths.Gather(ctx, a.Client, a.Namespace)
	f.PodCIDRs = set.Spec.PodCIDRs
	if err == nil && leader != nil {
		f.Held, err = leader.othersPodCIDRs(ctx)
	}
	return f, err
}

// othersPodCIDRs returns what the leader has granted to each other member.
func (l *leaderConnection) othersPodCIDRs(ctx context.Context) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	var members v1alpha1.MemberClusterList
	if err := l.Direct.List(ctx, &members, client.InNamespace(l.credentials.Namespace)); err != nil {
		return nil, err
	}
	held := map[string][]string{}
	for i := range members.Items {
		held[members.Items[i].Name] = members.Items[i].Status.Grant.PodCIDRs
	}
	delete(held, l.credentials.ClusterID)
	return held, nil
}

// sayProxyAddresses tells a member that offers the Proxy path where its peers will dial.
func (a Admin) sayProxyAddresses(ctx context.Context, set *v1alpha1.ClusterSet) {
	if !slices.Contains(set.Spec.Paths, v1alpha1.PathProxy) {
		return
	}
	switch addresses, known := a.proxyAddresses(ctx, set); {
	case !known:
		a.sayf("Peers will dial the external addresses of the Service %s, if it has any.", names.Proxy)
	case len(addresses) == 0:
		a.sayf("The Service %s has no external address. Until it has one, this member is outbound only: "+
			"its proxy links to the peers that have one, and traffic flows both ways.", names.Proxy)
	default:
		a.sayf("Peers will dial this cluster's proxy at %s.", strings.Join(addresses, ", "))
	}
}

func (a Admin) proxyAddresses(ctx context.Context, set *v1alpha1.ClusterSet) (addresses []string, known bool) {
	if len(set.Spec.Proxy.Addresses) > 0 {
		return set.Spec.Proxy.Addresses, true
	}
	if a.Wait == 0 {
		return nil, false
	}
	published := func(ctx context.Context) (bool, error) {
		err := a.Client.Get(ctx, a.key(set.Name), set)
		return set.Status.Proxy != nil, err
	}
	if wait.PollUntilContextTimeout(ctx, pollInterval, addressTimeout, true, published) != nil {
		return nil, false // The join has succeeded all the same.
	}
	return set.Status.Proxy.Addresses, true
}

// parseProxyAddresses returns current if the flag was not given.
func parseProxyAddresses(given, current []string) (addresses []string, _ error) {
	if given == nil {
		return current, nil
	}
	for text := range strings.FieldsSeq(strings.Join(given, " ")) {
		address, err := parseHostPort(text)
		if err != nil {
			return nil, fmt.Errorf("--proxy-addresses has %.64q, %w: "+
				"give one such as proxy.example.com:4873 or [2001:db8::7]:4873", text, err)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) > v1alpha1.MaxProxyAddresses {
		return nil, fmt.Errorf("--proxy-addresses takes at most %d addresses", v1alpha1.MaxProxyAddresses)
	}
	return addresses, nil
}

// parseHostPort gives a host that stands alone the default port.
func parseHostPort(text string) (string, error) {
	host, portText, err := net.SplitHostPort(strings.ToLower(text))
	if err != nil {
		host, portText = strings.Trim(strings.ToLower(text), "[]"), strconv.Itoa(v1alpha1.DefaultProxyPort)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("whose port is not from 1 to 65535")
	}
	ip, err := netip.ParseAddr(host)
	isIP := err == nil && ip.Zone() == ""
	isName := len(validation.IsDNS1123Subdomain(strings.TrimSuffix(host, "."))) == 0
	isMistypedIP := strings.Trim(host, "0123456789.") == ""
	if !isIP && (!isName || isMistypedIP) {
		return "", errors.New("whose host is neither a name nor an IP address")
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

func joinPaths(all []v1alpha1.Path, separator string) string {
	words := make([]string, len(all))
	for i, path := range all {
		words[i] = string(path)
	}
	return strings.Join(words, separator)
}
