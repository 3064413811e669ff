package simulate

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network/proxy/listeners"
	"atoll.dev/atoll/internal/network/proxy/replicas"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// importer stands for controllers/member/importer.
type importer struct {
	memo        export.Memo[plan.Inputs]
	unconfirmed withdrawal.UnconfirmedCopies
	allocator   *listeners.Allocator
}

func writer[T any, P kube.Object[T]](c *controller, service client.ObjectKey) *converge.Writer[T, P] {
	return converge.For[T, P](c.local.current.Cluster, serviceimport.OwnerLabels(service.Name))
}

func derivedKey(service client.ObjectKey) client.ObjectKey {
	return inShop(names.DerivedService(service.Name))
}

// copiesIn returns the slices that a member has imported of a Service.
func copiesIn(o objects, service string) []*discoveryv1.EndpointSlice {
	return slices.DeleteFunc(every[*discoveryv1.EndpointSlice](o), func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[v1alpha1.LabelService] != service
	})
}

func (c *controller) importService(key client.ObjectKey) (time.Duration, error) {
	if c.set().Status.LeaderUID == "" {
		return 0, nil
	}
	facts, err := c.gather(key)
	if err != nil {
		return 0, err
	}
	p := plan.Decide(facts)
	if p.Agreement == nil {
		return 0, c.removeImport(key, p)
	}

	// A failure stops none of the later steps.
	derived, derivedErr := writer[corev1.Service](c, key).Converge(ctx, derivedKey(key),
		func(current *corev1.Service) *corev1.Service {
			return p.Agreement.DerivedService(current, facts.Import.Spec)
		})
	if derivedErr != nil {
		derived = one[*corev1.Service](c.local.current.objects, derivedKey(key))
	}
	p.AttachTo(derived)
	planned, slicesErr := c.writeSlices(key, p)
	assigned := facts.Proxies.Listeners
	if planned.ByName != nil {
		assigned = c.allocator.Assign(key, planned.Needs.Listeners, listeners.Supply{Retired: c.replicas().Retired})
	}
	_, importErr := writer[mcs.ServiceImport](c, key).Converge(ctx, key,
		func(current *mcs.ServiceImport) *mcs.ServiceImport {
			wanted := p.Agreement.ServiceImport(current, derived)
			assigned.Put(wanted.Annotations)
			return wanted
		})
	return 0, errors.Join(derivedErr, slicesErr, importErr)
}

func (c *controller) gather(key client.ObjectKey) (*plan.Facts, error) {
	imported, err := writer[mcs.ServiceImport](c, key).Read(ctx, key)
	if err != nil {
		return nil, err
	}
	derived, err := writer[corev1.Service](c, key).Read(ctx, derivedKey(key))
	if err != nil {
		return nil, err
	}
	if c.allocator == nil {
		c.allocator = listeners.NewAllocator()
		for _, stored := range every[*mcs.ServiceImport](c.local.current.objects) {
			c.allocator.Restore(client.ObjectKeyFromObject(stored), listeners.Stored(stored.Annotations))
		}
	}
	own, published := c.originOf(key), publishedIn(c.leaderCache(), key)
	return &plan.Facts{
		Set:         c.set(),
		Allowed:     true,
		Connection:  c.serial,
		Published:   published,
		Judge:       withdrawal.Judge{Reader: c.reader, Waiter: c.importing[key.Name]},
		Unconfirmed: &c.unconfirmed,
		Exported:    own.Service != nil,
		OwnSlices:   own.Slices,
		Ways:        routing.Ways(c.set(), c.imports),
		Proxies: plan.Proxies{
			Serving:   c.replicas().Serving(),
			Families:  []corev1.IPFamily{corev1.IPv4Protocol},
			Listeners: c.allocator.Held(key),
		},
		Now:      time.Now(),
		Networks: c.networks,
		Import:   kube.OrNew(imported),
		Recorded: cmp.Or(
			serviceimport.RecordedAgreement(kube.OrNew(imported).Annotations),
			serviceimport.RecordedAgreement(kube.OrNew(derived).Annotations)),
		Copies: copiesIn(c.local.current.objects, key.Name),
	}, nil
}

// publishedIn takes nil for a leader that is out of reach.
func publishedIn(leader *cache, key client.ObjectKey) withdrawal.Published {
	if leader == nil {
		return withdrawal.Published{Key: key}
	}
	proposal := one[*v1alpha1.ResourceImport](leader.objects, onLeader(names.ServiceImport(key)))
	return withdrawal.NewPublished(key, proposal, exportsOf(leader.objects, key))
}

func exportsOf(leader objects, key client.ObjectKey) []*v1alpha1.ResourceExport {
	return slices.DeleteFunc(every[*v1alpha1.ResourceExport](leader), func(e *v1alpha1.ResourceExport) bool {
		return e.Spec.Key() != key
	})
}

func (c *controller) replicas() replicas.Replicas {
	var leases []coordinationv1.Lease
	for _, lease := range every[*coordinationv1.Lease](c.local.current.objects) {
		leases = append(leases, *lease)
	}
	return replicas.Read(leases)
}

func (c *controller) removeImport(key client.ObjectKey, p plan.Plan) error {
	planned, err := c.writeSlices(key, p)
	if err != nil || planned.Staying > 0 || p.Undecided {
		return err
	}
	c.allocator.Assign(key, nil, listeners.Supply{})
	if _, err := writer[corev1.Service](c, key).Converge(ctx, derivedKey(key), converge.Remove); err != nil {
		return err
	}
	_, err = writer[mcs.ServiceImport](c, key).Converge(ctx, key, converge.Remove)
	return err
}

// writeSlices plans again without each slice that turns out not to be writable.
func (c *controller) writeSlices(key client.ObjectKey, p plan.Plan) (planned plan.Slices, failure error) {
	w, unwritable := writer[discoveryv1.EndpointSlice](c, key), sets.New[string]()
	for {
		slots := p.Slots(copiesIn(c.local.current.objects, key.Name))
		for _, name := range slices.Sorted(maps.Keys(slots)) {
			slot := slots[name]
			existing, err := w.Fresh(ctx, slot.Key, slot.Existing)
			if err != nil {
				return planned, err
			}
			slot.Existing, slot.Unwritable = existing, unwritable.Has(name)
		}
		planned = p.Slices(slots, c.memo.Recall(key, p.Inputs()))
		written := export.WriteInOrder(planned.Writes, func(write export.Write) (string, error) {
			slice := planned.ByName[write.Name]
			stored, err := w.Converge(ctx, slice.Key,
				func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
					return slice.Apply(write, current)
				})
			return kube.Version(stored), err
		})
		p.NoteWritten(planned, written)
		c.memo.Keep(key, p.Inputs(), planned.Settled)
		if len(written.Failed) == 0 {
			return planned, failure
		}
		_, err := written.Split()
		failure, unwritable = cmp.Or(failure, err), unwritable.Union(sets.KeySet(written.Failed))
	}
}
