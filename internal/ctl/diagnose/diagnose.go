// Package diagnose finds what is broken, and says how to mend it: along the way of one
// Service, or in the installation of a cluster. Its types are the JSON of `atollctl trace`
// and `atollctl check`. It changes nothing.
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/problem"
)

// State is how one thing stands.
type State string

// The values of State.
const (
	Fine   State = "fine"
	Broken State = "broken"
	// NotVisible is for what the contexts that were given cannot tell.
	NotVisible State = "not visible"
)

// Finding is how one hop or check stands in one cluster.
type Finding struct {
	Subject string `json:"subject"`
	// Cluster is a context's name or, for a member that has none, its ID.
	Cluster string `json:"cluster,omitempty"`
	State   State  `json:"state"`
	// Detail names, for what is broken, the cause and the fix.
	Detail string `json:"detail"`
}

func fine(format string, args ...any) Finding {
	return Finding{State: Fine, Detail: fmt.Sprintf(format, args...)}
}

func broken(format string, args ...any) Finding {
	return Finding{State: Broken, Detail: fmt.Sprintf(format, args...)}
}

func notVisible(format string, args ...any) Finding {
	return Finding{State: NotVisible, Detail: fmt.Sprintf(format, args...)}
}

// failed is broken for a Problem. Any other error only keeps us from seeing.
func failed(err error) Finding {
	if p, _ := problem.Split(err); p != nil {
		return broken("%s: %s", p.Reason, p.Message)
	}
	return notVisible("%v", err)
}

func (f Finding) of(subject, cluster string) Finding {
	f.Subject, f.Cluster = subject, cluster
	return f
}

// firstBad returns the Problem of the first of some types of condition that is bad, or nil.
func firstBad[T ~string](conditions []metav1.Condition, types ...T) error {
	for _, conditionType := range types {
		if c := meta.FindStatusCondition(conditions, string(conditionType)); c != nil && report.Bad(*c) {
			return problem.From(c)
		}
	}
	return nil
}

// cluster is one context.
type cluster struct {
	client.Client
	context string
	// member and leader are its ClusterSets, if it has them. With err nothing is known.
	member, leader *v1alpha1.ClusterSet
	err            error
}

// survey looks at each context. Of several leaders in one cluster it takes that of the members' set.
func survey(ctx context.Context, clients map[string]client.Client) (all []*cluster) {
	leaders, wanted := map[*cluster][]*v1alpha1.ClusterSet{}, ""
	for _, name := range slices.Sorted(maps.Keys(clients)) {
		c := &cluster{Client: clients[name], context: name}
		sets, err := clusterset.List(ctx, c, metav1.NamespaceAll)
		if !meta.IsNoMatchError(err) {
			c.err = err
		}
		for i := range sets {
			if !sets[i].IsMember() {
				leaders[c] = append(leaders[c], &sets[i])
			} else if c.member == nil {
				c.member, wanted = &sets[i], sets[i].Name
			}
		}
		all = append(all, c)
	}
	for c, sets := range leaders {
		c.leader = sets[max(0, slices.IndexFunc(sets, func(set *v1alpha1.ClusterSet) bool { return set.Name == wanted }))]
	}
	return all
}

// unreadable is the Finding for err. To be denied only keeps us from seeing.
func (c *cluster) unreadable() Finding {
	if apierrors.IsForbidden(c.err) {
		return failed(c.err).of("context", c.context)
	}
	return broken("cannot read the cluster (%v): check the context, and that it is up", c.err).of("context", c.context)
}

// connected returns why a member's objects may be out of date, or nil.
func (c *cluster) connected(ctx context.Context) error {
	if err := status.Controller(ctx, c, c.member); err != nil {
		return err
	}
	if meta.FindStatusCondition(c.member.Status.Conditions, v1alpha1.ConditionConnected) == nil {
		return errors.New("the controller has not heard from the leader yet")
	}
	return firstBad(c.member.Status.Conditions, v1alpha1.ConditionConnected)
}
