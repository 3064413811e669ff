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
	// leader is nil if it is not among the contexts.
	leader *cluster
	// merged is the leader's ResourceImport. It is nil if there is none, or if reading it gave mergedErr.
	merged    *v1alpha1.ResourceImport
	mergedErr error
	// exports say who may call each exporter that can be seen.
	exports []status.Access
}

// member is what one member has of the Service. Each object may be nil.
type member struct {
	*cluster
	id            string
	service       *corev1.Service
	export        *mcs.ServiceExport
	serviceImport *mcs.ServiceImport
	// imported is nil unless the member has a ServiceImport of Atoll's.
	imported *status.Service
	// link is why the member's objects may be out of date, or nil.
	link error
	// peers are its ClusterInfoImports, unless reading them gave peersErr.
	peers    peers
	peersErr error
	leases   leases
}

// Trace follows a Service from its Pods to its clients. The findings are in the order of the hops.
func Trace(ctx context.Context, clients map[string]client.Client, key types.NamespacedName) ([]Finding, error) {
	t := &trace{key: key}
	ofContexts, err := t.read(ctx, clients)
	if err != nil && len(t.members) == 0 && t.leader == nil {
		return nil, err
	}
	t.readAccess(ctx)
	sources, withoutContext := t.sources()
	return slices.Concat(
		ofContexts,
		t.hop(ctx, "Service", sources, t.service),
		t.hop(ctx, "endpoints", sources, t.endpoints),
		t.hop(ctx, "export", sources, t.export),
		unseenExports(withoutContext),
		[]Finding{t.atLeader(ctx, sources)},
		t.hopIfUsed(ctx, "access", t.isRestricted, t.access),
		t.hop(ctx, "import", t.members, t.imported),
		t.hop(ctx, "routing", t.members, t.routing),
		t.hop(ctx, "DNS", t.members, t.dns),
		t.hopIfUsed(ctx, "own name", (*member).isGlobal, t.ownName),
		t.hop(ctx, "path", t.members, t.paths),
		t.hopIfUsed(ctx, "Nodes", (*member).usesTunnel, t.nodes),
		t.hopIfUsed(ctx, "gateway", (*member).usesTunnel, t.gateway),
		t.hopIfUsed(ctx, "tunnel", (*member).usesTunnel, t.tunnels),
		t.hopIfUsed(ctx, "peer's Nodes", (*member).usesTunnel, t.peerNodes),
		t.hopIfUsed(ctx, "proxy", (*member).callsByProxy, t.proxy),
		t.hopIfUsed(ctx, "listener", (*member).callsByProxy, t.listeners),
		t.hopIfUsed(ctx, "link", (*member).callsByProxy, t.links),
		t.hopIfUsed(ctx, "serving proxy", (*member).servesByProxy, t.proxy),
	), nil
}

// read fills in the members and the leader. It returns a finding for each context that is of no use,
// and the error of the last that cannot be read.
func (t *trace) read(ctx context.Context, clients map[string]client.Client) (findings []Finding, err error) {
	for _, c := range readClusters(ctx, clients) {
		if c.err == nil && c.member != nil {
			c.err = t.addMember(ctx, c)
		}
		switch {
		case c.err != nil:
			findings = append(findings, c.unreadable(c.err))
			err = c.err
		case c.leader != nil:
			t.leader = c
			t.merged, t.mergedErr = kube.Get[v1alpha1.ResourceImport](ctx, c,
				client.ObjectKey{Namespace: c.leader.Namespace, Name: names.ServiceImport(t.key)})
		case c.member == nil:
			findings = append(findings,
				broken("it is in no set: run `atollctl join` there, or leave the context out").of("context", c.context))
		}
	}
	return findings, err
}

func (t *trace) addMember(ctx context.Context, c *cluster) error {
	link := c.connected(ctx)
	service, serviceErr := kube.Get[corev1.Service](ctx, c, t.key)
	export, exportErr := kube.Get[mcs.ServiceExport](ctx, c, t.key)
	serviceImport, storedErr := kube.Get[mcs.ServiceImport](ctx, c, t.key)
	imported, importErr := status.Imported(ctx, c, c.member, t.key)
	if err := errors.Join(serviceErr, exportErr, storedErr, importErr); err != nil {
		return fmt.Errorf("cannot read Service %s: %w", t.key, err)
	}
	peers, peersErr := c.readPeers(ctx)
	t.members = append(t.members, &member{
		cluster:       c,
		id:            c.member.Spec.ClusterID,
		service:       service,
		export:        export,
		serviceImport: serviceImport,
		imported:      imported,
		link:          link,
		peers:         peers,
		peersErr:      peersErr,
		leases:        t.readLeases(ctx, c),
	})
	return nil
}

// hop checks one hop in each of members, or says why it cannot be seen.
func (t *trace) hop(
	ctx context.Context, subject string, members []*member, check func(context.Context, *member) Finding,
) (findings []Finding) {
	switch {
	case len(t.members) == 0:
		return []Finding{notVisible("no context that can be read is that of a member").of(subject, "")}
	case len(members) == 0:
		return []Finding{notVisible("no context that can be read is that of an exporter").of(subject, "")}
	}
	for _, m := range members {
		findings = append(findings, check(ctx, m).of(subject, m.context))
	}
	return findings
}

// hopIfUsed is hop for the members that use a path or a feature. It shows nothing of one that none uses.
func (t *trace) hopIfUsed(
	ctx context.Context, subject string, uses func(*member) bool, check func(context.Context, *member) Finding,
) []Finding {
	members := t.membersWhere(uses)
	if len(members) == 0 {
		return nil
	}
	return t.hop(ctx, subject, members, check)
}

func unseenExports(ids []string) (findings []Finding) {
	for _, id := range ids {
		findings = append(findings,
			notVisible("%s exports it, but no context that can be read is its", id).of("export", id))
	}
	return findings
}

// sources returns the members that export the Service or were meant to, and the exporters that have no context.
func (t *trace) sources() (sources []*member, withoutContext []string) {
	exporters, visible := sets.New(t.mergedFrom()...), sets.New[string]()
	for _, m := range t.members {
		visible.Insert(m.id)
		for _, from := range kube.OrNew(m.imported).Clusters {
			exporters.Insert(from.ClusterID)
		}
	}
	sources = t.membersWhere(func(m *member) bool { return m.export != nil || exporters.Has(m.id) })
	if len(sources) > 0 || len(exporters) > 0 {
		return sources, sets.List(exporters.Difference(visible))
	}
	// Nobody exports it, as far as can be seen, so those that have the Service were meant to.
	if having := t.membersWhere((*member).hasServiceOrRecords); len(having) > 0 {
		return having, nil
	}
	// Only with every member in sight is it sure to exist nowhere.
	return t.membersWhere(func(m *member) bool { return len(m.member.Status.Peers) < len(t.members) }), nil
}

func (t *trace) membersWhere(keep func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool { return !keep(m) })
}

// mergedFrom returns the IDs of the members whose exports the leader has merged.
func (t *trace) mergedFrom() (ids []string) {
	for _, contributor := range kube.OrNew(t.merged).Spec.Clusters {
		ids = append(ids, contributor.ClusterID)
	}
	return ids
}
