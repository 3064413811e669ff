package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

// trace is one Service, as some contexts show it.
type trace struct {
	key     types.NamespacedName
	members []*member
	// leader is nil if it is not among the contexts, and merged if it has no ResourceImport.
	leader *cluster
	merged *v1alpha1.ResourceImport
	unread error
}

// member is what one has of the Service. Each object may be nil.
type member struct {
	*cluster
	id      string
	service *corev1.Service
	export  *mcs.ServiceExport
	// imported is the member's view of the import, if it has Atoll's.
	imported *status.Service
	// link is what connected returned.
	link error
}

// Trace follows a Service from its Pods to its clients. The findings are in the order of the hops.
func Trace(ctx context.Context, clients map[string]client.Client, key types.NamespacedName) (findings []Finding, err error) {
	t := &trace{key: key}
	for _, c := range survey(ctx, clients) {
		if c.err == nil && c.member != nil {
			c.err = t.addMember(ctx, c)
		}
		switch {
		case c.err != nil:
			findings, err = append(findings, c.unreadable()), c.err
		case c.leader != nil:
			t.leader = c
			t.merged, t.unread = kube.Get[v1alpha1.ResourceImport](ctx, c, client.ObjectKey{Namespace: c.leader.Namespace, Name: names.ServiceImport(key)})
		case c.member == nil:
			findings = append(findings, broken("it is in no set: run `atollctl join` there, or leave the context out").of("context", c.context))
		}
	}
	if len(t.members) == 0 && t.leader == nil && err != nil {
		return nil, err
	}

	sources, unseen := t.sources()
	hop := func(subject string, members []*member, judge func(context.Context, *member) Finding) {
		for _, m := range members {
			findings = append(findings, judge(ctx, m).of(subject, m.context))
		}
		if len(members) == 0 {
			findings = append(findings, notVisible("no context that can be read is that of %s", map[bool]string{true: "an exporter", false: "a member"}[len(t.members) > 0]).of(subject, ""))
		}
	}
	hop("Service", sources, t.service)
	hop("endpoints", sources, t.endpoints)
	hop("export", sources, t.export)
	for _, id := range unseen {
		findings = append(findings, notVisible("%s exports it, but no context that can be read is its", id).of("export", id))
	}
	findings = append(findings, t.atLeader(ctx, sources))
	hop("import", t.members, t.imported)
	hop("routing", t.members, t.routing)
	hop("DNS", t.members, t.dns)
	hop("tunnel", t.members, t.tunnels)
	return findings, nil
}

func (t *trace) addMember(ctx context.Context, c *cluster) error {
	m := &member{cluster: c, id: c.member.Spec.ClusterID, link: c.connected(ctx)}
	var failed [3]error
	m.service, failed[0] = kube.Get[corev1.Service](ctx, c, t.key)
	m.export, failed[1] = kube.Get[mcs.ServiceExport](ctx, c, t.key)
	m.imported, failed[2] = status.Imported(ctx, c, t.key)
	if err := errors.Join(failed[:]...); err != nil {
		return fmt.Errorf("cannot read Service %s: %w", t.key, err)
	}
	t.members = append(t.members, m)
	return nil
}

// sources returns the members that export the Service or were meant to, and the exporters that have no context.
func (t *trace) sources() (sources []*member, unseen []string) {
	others := sets.New[string]()
	for _, contributor := range kube.OrNew(t.merged).Spec.Clusters {
		others.Insert(contributor.ClusterID)
	}
	for _, m := range t.members {
		for _, from := range kube.OrNew(m.imported).Clusters {
			others.Insert(from.ClusterID)
		}
	}
	those := func(are func(*member) bool) []*member {
		return slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool { return !are(m) })
	}
	sources = those(func(m *member) bool { return m.export != nil || others.Has(m.id) })
	if len(sources) == 0 && len(others) == 0 {
		// Nobody exports it, as far as can be seen. Only with every member in sight is it sure to exist nowhere.
		if sources = those(func(m *member) bool { return m.service != nil }); len(sources) == 0 {
			sources = those(func(m *member) bool { return len(m.member.Status.Peers) < len(t.members) })
		}
	}
	for _, m := range t.members {
		others.Delete(m.id)
	}
	return sources, sets.List(others)
}
