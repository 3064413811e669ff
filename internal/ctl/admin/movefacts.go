package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// move is a Move with all that was read for it.
type move struct {
	Admin
	Move
	service types.NamespacedName

	leader   *leaderConnection
	from, to *side
	// exporters are all that export the Service, oldest first. agreed is what the leader has merged of that.
	exporters []*side
	agreed    v1alpha1.ServiceInfo
	// weights are those that they are all to have.
	weights routing.Weights
}

// side is what one member has of the Service.
type side struct {
	client.Client
	id  string
	set *v1alpha1.ClusterSet
	status.OwnName
	// export may be nil.
	export *mcs.ServiceExport
}

// pair returns those of the two sides that have the Service. Once it has moved, its old one may be deleted.
func (m *move) pair() []*side {
	return slices.DeleteFunc([]*side{m.from, m.to}, func(s *side) bool { return !s.hasService() })
}

func (s *side) hasService() bool { return s.Service != nil && !export.MadeForImport(s.Service) }

func (m *move) otherThan(s *side) *side {
	if s == m.from {
		return m.to
	}
	return m.from
}

func (m *move) close() {
	if m.leader != nil {
		m.leader.Close()
	}
}

func (m *move) gather(ctx context.Context) (err error) {
	var fromErr, toErr error
	m.from, fromErr = m.readSide(ctx, m.From)
	m.to, toErr = m.readSide(ctx, m.To)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	if err := m.connect(ctx); err != nil {
		return fmt.Errorf("the weights travel through the leader, which is out of reach: %w", err)
	}
	merged, err := m.readMerged(ctx)
	if err != nil {
		return err
	}
	m.agreed = *kube.OrNew(merged.Service)

	var ids []string
	for _, c := range merged.Clusters {
		ids = append(ids, c.ClusterID)
	}
	if err := m.gatherExporters(ctx, ids); err != nil {
		return err
	}
	current, _ := routing.ParseWeights(m.agreed.Weights) // It is nil if there are none.
	m.weights, err = current.Moved(m.From, m.To, m.Percent, ids)
	return err
}

// connect reaches the leader as the target's controller does.
func (m *move) connect(ctx context.Context) error {
	asTarget := m.Admin
	asTarget.Client = m.to
	credentials, err := asTarget.credentialsOf(ctx, m.to.set)
	if err != nil {
		return err
	}
	m.leader, err = asTarget.connect(ctx, credentials)
	return err
}

// readMerged returns an empty spec if nobody exports the Service. A member may list those, but not get one.
func (m *move) readMerged(ctx context.Context) (v1alpha1.ResourceImportSpec, error) {
	var found v1alpha1.ResourceImportList
	err := m.leader.Direct.List(ctx, &found, client.InNamespace(m.leader.Namespace),
		client.MatchingFields{"metadata.name": names.ServiceImport(m.service)})
	if len(found.Items) == 0 {
		return v1alpha1.ResourceImportSpec{}, err
	}
	return found.Items[0].Spec, nil
}

func (m *move) gatherExporters(ctx context.Context, oldestFirst []string) (err error) {
	sides := map[string]*side{m.From: m.from, m.To: m.to}
	for _, id := range slices.Concat(oldestFirst, []string{m.From, m.To}) {
		if sides[id] == nil {
			sides[id], err = m.readSide(ctx, id)
			if err != nil {
				return fmt.Errorf("%s exports the Service too, and needs the same weights: %w", id, err)
			}
		}
		if s := sides[id]; s.export != nil && !slices.Contains(m.exporters, s) {
			m.exporters = append(m.exporters, s)
		}
	}
	return nil
}

func (m *move) readSide(ctx context.Context, clusterID string) (*side, error) {
	s, err := m.findMember(ctx, clusterID)
	if err != nil {
		return nil, err
	}
	if m.from != nil && s.set.Name != m.from.set.Name {
		return nil, fmt.Errorf("%s is in the set %s, and %s in %s: check --contexts",
			m.From, m.from.set.Name, clusterID, s.set.Name)
	}
	var nameErr, exportErr error
	s.OwnName, nameErr = status.ReadOwnName(ctx, s, clusterID, m.service)
	s.export, exportErr = kube.Get[mcs.ServiceExport](ctx, s, m.service)
	return s, errors.Join(nameErr, exportErr)
}

func (m *move) findMember(ctx context.Context, clusterID string) (*side, error) {
	var failure error
	for _, name := range append(slices.Clip(m.Contexts), clusterID) {
		cluster, err := m.Open(strings.TrimSpace(name))
		var set *v1alpha1.ClusterSet
		if err == nil {
			set, err = clusterset.AnyMember(ctx, cluster)
		}
		if set != nil && set.Spec.ClusterID == clusterID {
			return &side{Client: cluster, id: clusterID, set: set}, nil
		}
		if failure == nil && ignoreNoCRD(err) != nil {
			failure = fmt.Errorf("context %q: %w", name, err)
		}
	}
	if failure != nil {
		return nil, fmt.Errorf("no context leads to a member %q (%v): check the ID, or name its context in --contexts",
			clusterID, failure.Error())
	}
	return nil, fmt.Errorf("no context leads to a member %q: check the ID, or name its context in --contexts",
		clusterID)
}
