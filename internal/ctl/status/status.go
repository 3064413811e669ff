// Package status reads how a cluster stands in its sets, and what is wrong.
// Its types are the JSON of `atollctl status`. It writes nothing.
package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Report is a cluster's standing in every set that it leads or is a member of.
type Report struct {
	Healthy bool  `json:"healthy"`
	Sets    []Set `json:"clusterSets"`
}

// Set is a cluster's standing in one set.
type Set struct {
	Name      string         `json:"name"`
	Namespace string         `json:"namespace"`
	Role      manifests.Role `json:"role"`
	ClusterID string         `json:"clusterID"`

	// Leader, Connected, Drained and Gateway are a member's.
	Leader    string                       `json:"leader,omitempty"`
	Connected bool                         `json:"connected,omitempty"`
	Drained   bool                         `json:"drained,omitempty"`
	Gateway   *v1alpha1.ClusterGatewaySpec `json:"gateway,omitempty"`

	Services ServiceCounts `json:"services"`

	// Members are, on a member, its peers as it last knew them.
	Members  []Member  `json:"members"`
	Problems []Problem `json:"problems"`
}

// ServiceCounts are a member's ServiceExports and ServiceImports, or the leader's exports and imports of Services.
type ServiceCounts struct {
	Exported int `json:"exported"`
	Imported int `json:"imported"`
}

// Member is one member of a set.
type Member struct {
	ClusterID string               `json:"clusterID"`
	State     v1alpha1.MemberState `json:"state"`

	Drained bool `json:"drained,omitempty"`
	// Excluded and HeldUntil are a member's view. The latter is set while a rebuilt leader does not know the peer.
	Excluded  bool         `json:"excluded,omitempty"`
	HeldUntil *metav1.Time `json:"heldUntil,omitempty"`
	// Tunnel is a member's view too, where it probes one.
	Tunnel *Tunnel `json:"tunnel,omitempty"`

	v1alpha1.ClusterInfo `json:",inline"`
}

// Problem is something that a person should act on.
type Problem struct {
	// Object is a kind and a name.
	Object  string `json:"object"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Gather reports on the sets in some Namespaces. The empty Namespace is all.
func Gather(ctx context.Context, reader client.Reader, namespaces []string) (Report, error) {
	all, at := Report{Healthy: true}, map[string]int{}
	for _, namespace := range namespaces {
		sets, err := clusterset.List(ctx, reader, namespace)
		if err != nil {
			return all, err
		}
		for i := range sets {
			stored := &sets[i]
			if first, duplicate := at[stored.Namespace]; duplicate {
				all.Sets[first].noteBad(stored, stored.Status.Conditions)
				continue
			}
			set, err := gather(ctx, reader, stored)
			if err != nil {
				return all, err
			}
			at[stored.Namespace], all.Sets = len(all.Sets), append(all.Sets, set)
		}
	}
	for i := range all.Sets {
		all.Healthy = all.Healthy && len(all.Sets[i].Problems) == 0
	}
	return all, nil
}

func gather(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) (Set, error) {
	s := Set{Name: stored.Name, Namespace: stored.Namespace, ClusterID: stored.Spec.ClusterID, Role: manifests.Leader, Members: []Member{}, Problems: []Problem{}}
	rest := s.gatherLeader
	if stored.IsMember() {
		s.Role, rest = manifests.Member, s.gatherMember
	}
	down, err := problem.Split(Controller(ctx, reader, stored))
	if down != nil {
		s.note(stored, down.Reason, down.Message)
	}
	s.noteBad(stored, stored.Status.Conditions)
	err = errors.Join(err, rest(ctx, reader, stored))
	s.Connected = s.Connected && down == nil
	return s, err
}

// Controller returns a Problem unless a replica of the controller for a ClusterSet is active.
func Controller(ctx context.Context, reader client.Reader, set *v1alpha1.ClusterSet) error {
	role, election := manifests.Leader, names.LeaderElection
	if set.IsMember() {
		role, election = manifests.Member, names.MemberElection
	}
	if up, err := running(ctx, reader, client.ObjectKey{Namespace: set.Namespace, Name: election}); up || err != nil {
		return err
	}
	return problem.New("ControllerDown", "no replica of the %s's controller is active, so all else here may be out of date: see `kubectl -n %s get pods`", role, set.Namespace)
}

// running reports whether a replica renews its election Lease. One that looks old
// is watched for a moment, since our clock may differ from the controller's.
func running(ctx context.Context, reader client.Reader, key client.ObjectKey) (bool, error) {
	const fresh, patience = 3 * time.Second, 1500 * time.Millisecond
	var pulse membership.Liveness
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		lease, err := kube.Get[coordinationv1.Lease](ctx, reader, key)
		pulse = pulse.Observe(lease, time.Now())
		return pulse.Held && (pulse.Renewing || lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time).Abs() < fresh), err
	})
	if wait.Interrupted(err) {
		return false, ctx.Err()
	}
	return err == nil, err
}

func (s *Set) note(obj client.Object, reason, message string) {
	name := obj.GetName()
	if obj.GetNamespace() != s.Namespace {
		name = client.ObjectKeyFromObject(obj).String()
	}
	s.Problems = append(s.Problems, Problem{Object: kube.KindOf(obj) + " " + name, Reason: reason, Message: message})
}

func (s *Set) noteBad(obj client.Object, conditions []metav1.Condition) {
	for _, c := range conditions {
		if report.Bad(c) {
			s.note(obj, c.Reason, c.Message)
		}
	}
}

// addMember adds a row, and a problem if the member has gone silent.
func (s *Set) addMember(m Member, info *v1alpha1.ClusterInfo) {
	if m.ClusterInfo = *kube.OrNew(info); m.Gateways == nil {
		m.Gateways = []v1alpha1.Gateway{}
	}
	s.Members = append(s.Members, m)
	switch object := "MemberCluster " + m.ClusterID; {
	case m.HeldUntil != nil:
		s.Problems = append(s.Problems, Problem{Object: object, Reason: "Held", Message: fmt.Sprintf(
			"%s has not rejoined the rebuilt leader, so what it exported is kept as it was until %s: join it again or, if it is dead, run `atollctl exclude %[1]s` here",
			m.ClusterID, m.HeldUntil.UTC().Format(time.RFC3339))})
	case m.State == v1alpha1.MemberUnreachable || m.State == v1alpha1.MemberEvicted:
		s.Problems = append(s.Problems, Problem{Object: object, Reason: string(m.State), Message: fmt.Sprintf(
			"the leader hears no heartbeat from %s: run `atollctl status` there or, if it is gone for good, `atollctl remove member %[1]s` on the leader", m.ClusterID)})
	}
}

// listAll runs some lists at once. With thousands of Services they take most of the time.
func listAll(lists ...func() error) error {
	var group errgroup.Group
	for _, list := range lists {
		group.Go(list)
	}
	return group.Wait()
}

func lister(ctx context.Context, reader client.Reader, into client.ObjectList, opts ...client.ListOption) func() error {
	return func() error { return reader.List(ctx, into, opts...) }
}

// cached has the API server answer from its watch cache, which may be a moment behind and is several times as fast as etcd.
func cached() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}
