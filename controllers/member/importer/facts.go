package importer

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// facts are what one reconcile has read. They do not change once they are gathered.
type facts struct {
	plan.Facts
	key types.NamespacedName
	// derived is the derived Service, unless it is absent or someone else's.
	derived *corev1.Service
	// derivedKey is where that is or, if there is none, should be.
	derivedKey types.NamespacedName
	supply     listeners.Supply
	// noNamespace is set if this cluster lacks the Service's.
	noNamespace bool
}

// gather returns nil if there is nothing to decide, or not yet enough to decide on.
func (s *services) gather(ctx context.Context, req reconcile.Request) (*facts, error) {
	state, err := s.State(ctx)
	if err != nil || state.Set != nil && !knowsPeersAndNetworks(state.Set) {
		return nil, err
	}
	networks, err := s.gatherNetworks(ctx, state)
	if err != nil {
		return nil, err
	}
	key := req.NamespacedName
	f := &facts{key: key, Facts: plan.Facts{
		Set:         state.Set,
		Published:   withdrawal.Published{Key: key},
		Judge:       state.Leader.Judge(s.callbacks.For(req)),
		Unconfirmed: &s.unconfirmed,
		Networks:    networks,
		Copies:      s.slices.Get(key.String()),
		Now:         time.Now(),
	}}
	if err := s.gatherLocal(ctx, f); err != nil {
		return nil, err
	}
	if f.noNamespace && mayCreate(f.Set, key.Namespace) {
		if err := s.createNamespace(ctx, state, *f); err != nil {
			return nil, err
		}
	}
	if f.Allowed {
		if err := s.gatherSources(ctx, state, f); err != nil {
			return nil, err
		}
	}

	if f.Published.Proposal == nil && f.Import.UID == "" && f.derived == nil && len(f.Copies) == 0 {
		s.memo.Keep(key, plan.Inputs{}, nil)
		s.retained.set(key, 0)
		return nil, s.release(ctx, key)
	}
	if err := s.gatherProxies(ctx, f); err != nil {
		return nil, err
	}
	return f, nil
}

// gatherLocal reads what exists under the Service's names in this cluster, and whether it may be imported.
func (s *services) gatherLocal(ctx context.Context, f *facts) error {
	imports, derivedServices := writer[mcs.ServiceImport](s.Link, f.key), writer[corev1.Service](s.Link, f.key)
	imported, err := imports.Read(ctx, f.key)
	if err != nil {
		return err
	}
	var derived *corev1.Service
	f.derivedKey, derived, err = s.readDerived(ctx, f.key)
	if err != nil {
		return err
	}
	namespace, err := kube.Peek[corev1.Namespace](ctx, s.Local, client.ObjectKey{Name: f.key.Namespace})
	if err != nil {
		return err
	}

	f.Import = kube.OrNew(imported)
	f.DerivedNameTaken = derived != nil && !derivedServices.Owns(derived)
	if !f.DerivedNameTaken {
		f.derived = derived
	}
	if imports.Owns(f.Import) {
		f.Recorded = serviceimport.RecordedAgreement(f.Import.Annotations)
	}
	if f.Recorded == nil && f.derived != nil {
		f.Recorded = serviceimport.RecordedAgreement(f.derived.Annotations)
	}

	// Beside someone else's ServiceImport, our slices would show up in its DNS.
	nameTaken := imported != nil && !imports.Owns(imported) && f.derived == nil
	f.noNamespace = namespace == nil
	namespaceOpen := namespace != nil && namespace.DeletionTimestamp == nil
	f.Allowed = f.Set != nil && f.Set.Imports(f.key.Namespace) && namespaceOpen && !nameTaken
	return nil
}

// gatherSources reads what this member and its peers export, and how each peer is reached.
func (s *services) gatherSources(ctx context.Context, state link.State, f *facts) error {
	own, err := s.origins.Find(ctx, f.Set, f.key)
	if err != nil {
		return err
	}
	f.Exported, f.OwnSlices = own.Service != nil, own.Slices

	if state.Leader != nil {
		f.Connection = state.Leader.Serial
		f.Published, err = state.Leader.Published(ctx, f.key)
		if err != nil {
			return err
		}
	}

	var peers v1alpha1.ClusterInfoImportList
	err = s.Local.List(ctx, &peers, client.InNamespace(s.Namespace), client.UnsafeDisableDeepCopy)
	f.Ways = routing.Ways(f.Set, peers.Items)
	return err
}

// knowsPeersAndNetworks reports whether the member has heard who is in the set, has looked for its own
// networks, which no import may point into, and has looked for its gateway and its agents.
func knowsPeersAndNetworks(set *v1alpha1.ClusterSet) bool {
	lookedForGateway := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionGatewayReady) != nil
	return set.Status.LeaderUID != "" && set.HasDeclared() && (lookedForGateway || !set.Offers(v1alpha1.PathTunnel))
}
