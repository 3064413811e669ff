// Package status reads the state of a cluster in its sets, and what is wrong. Its types are
// the JSON of `atollctl status`. It writes nothing, and only atollctl may import it.
package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/network/tunnelstatus"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Report is a cluster's state in every set that it leads or is a member of.
type Report struct {
	Healthy bool  `json:"healthy"`
	Sets    []Set `json:"clusterSets"`
}

// Set is a cluster's state in one set.
type Set struct {
	Name      string         `json:"name"`
	Namespace string         `json:"namespace"`
	Role      manifests.Role `json:"role"`
	ClusterID string         `json:"clusterID"`

	// Leader, Connected, Drained, Gateway, Ingress, Paths and Proxy are a member's.
	Leader    string                       `json:"leader,omitempty"`
	Connected bool                         `json:"connected,omitempty"`
	Drained   bool                         `json:"drained,omitempty"`
	Gateway   *v1alpha1.ClusterGatewaySpec `json:"gateway,omitempty"`
	Ingress   v1alpha1.Ingress             `json:"ingress,omitempty"`
	Paths     []v1alpha1.Path              `json:"paths,omitempty"`
	Proxy     *Proxy                       `json:"proxy,omitempty"`

	Services ServiceCounts `json:"services"`
	// LeftOut counts the endpoints that a member leaves out or doubts.
	LeftOut routing.Tally `json:"leftOut,omitempty"`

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
	// Excluded and HeldUntil are known only on a member.
	// The latter is set while a rebuilt leader does not know the peer.
	Excluded  bool         `json:"excluded,omitempty"`
	HeldUntil *metav1.Time `json:"heldUntil,omitempty"`
	// Tunnel is set on a member that probes one to the peer.
	Tunnel *tunnelstatus.Tunnel `json:"tunnel,omitempty"`
	// Path leads from a member to the peer. PathReason says why no better one serves.
	Path       v1alpha1.Path `json:"path,omitempty"`
	PathReason string        `json:"pathReason,omitempty"`
	// Link is set on a member whose proxies have, or have failed to get, a link to the peer.
	Link *Link `json:"link,omitempty"`

	v1alpha1.ClusterInfo `json:",inline"`
	// Gateways are those of ClusterInfo. The JSON has [] for none, where that would leave the field out.
	Gateways []v1alpha1.Gateway `json:"gateways"`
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
	var all Report
	for _, namespace := range namespaces {
		sets, err := clusterset.List(ctx, reader, namespace)
		if err != nil {
			return all, err
		}
		for _, stored := range sets {
			// Only the oldest ClusterSet of a Namespace counts. The conditions of any other say so.
			if i := slices.IndexFunc(all.Sets, func(s Set) bool { return s.Namespace == stored.Namespace }); i >= 0 {
				all.Sets[i].addBadConditions(&stored, stored.Status.Conditions)
				continue
			}
			set, err := gatherSet(ctx, reader, &stored)
			if err != nil {
				return all, err
			}
			all.Sets = append(all.Sets, *set)
		}
	}
	all.Healthy = !slices.ContainsFunc(all.Sets, func(s Set) bool { return len(s.Problems) > 0 })
	return all, nil
}

func gatherSet(ctx context.Context, reader client.Reader, stored *v1alpha1.ClusterSet) (*Set, error) {
	s := &Set{
		Name:      stored.Name,
		Namespace: stored.Namespace,
		ClusterID: stored.Spec.ClusterID,
		Role:      manifests.Leader, // Unless gatherMember says otherwise.
		Members:   []Member{},
		Problems:  []Problem{},
	}
	down, err := problem.Split(Controller(ctx, reader, stored))
	if down != nil {
		s.addProblem(stored, down.Reason, "%s", down.Message)
	}
	s.addBadConditions(stored, stored.Status.Conditions)
	s.addMistake(stored, keys.Mistakes(keys.ClusterSet, stored))
	if !stored.IsMember() {
		return s, errors.Join(err, s.gatherLeader(ctx, reader, stored))
	}
	s.Connected = down == nil && meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionConnected)
	return s, errors.Join(err, s.gatherMember(ctx, reader, stored))
}

func (s *Set) addProblem(obj client.Object, reason, format string, args ...any) {
	s.Problems = append(s.Problems, Problem{
		Object:  s.nameOf(obj),
		Reason:  reason,
		Message: fmt.Sprintf(format, args...),
	})
}

// nameOf names obj by its kind and its name, with its Namespace unless that is the set's.
func (s *Set) nameOf(obj client.Object) string {
	if namespace := obj.GetNamespace(); namespace != s.Namespace && namespace != "" {
		return kube.KindOf(obj) + " " + namespace + "/" + obj.GetName()
	}
	return kube.KindOf(obj) + " " + obj.GetName()
}

func (s *Set) addBadConditions(obj client.Object, conditions []metav1.Condition) {
	for _, c := range conditions {
		if report.Bad(c) {
			s.addProblem(obj, c.Reason, "%s", c.Message)
		}
	}
}

// memberCluster names a member in a problem, also on a cluster that does not have the object.
func (s *Set) memberCluster(id string) client.Object {
	return &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: id}}
}

// addMember adds a row, and a problem if the leader does not hear from the member.
func (s *Set) addMember(m Member, info *v1alpha1.ClusterInfo) {
	m.ClusterInfo = *kube.OrNew(info)
	m.Gateways = append([]v1alpha1.Gateway{}, m.ClusterInfo.Gateways...)
	s.Members = append(s.Members, m)
	if m.HeldUntil != nil {
		s.addProblem(s.memberCluster(m.ClusterID), "Held",
			"%s has not rejoined the rebuilt leader, so what it exported is kept as it was until %s: "+
				"join it again or, if it is dead, run `atollctl exclude %[1]s` here",
			m.ClusterID, m.HeldUntil.UTC().Format(time.RFC3339))
	} else if m.State == v1alpha1.MemberUnreachable || m.State == v1alpha1.MemberEvicted {
		s.addProblem(s.memberCluster(m.ClusterID), string(m.State),
			"the leader hears no heartbeat from %s: run `atollctl status` there or, "+
				"if it is gone for good, `atollctl remove member %[1]s` on the leader",
			m.ClusterID)
	}
}
