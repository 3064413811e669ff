package exporter

import (
	"context"
	"errors"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/member/link"
	"atoll.dev/atoll/internal/cidrs"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/exports"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/origin"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/shards"
	"atoll.dev/atoll/internal/view"
	"atoll.dev/atoll/internal/wake"
)

// publication is one reconcile of one Service.
type publication struct {
	link.State
	service types.NamespacedName
	origin  origin.Origin

	writer *converge.Writer[v1alpha1.ResourceExport, *v1alpha1.ResourceExport]
	// published is the export of the Service as it now stands, if it was reached.
	published *v1alpha1.ResourceExport
	obstacles []*problem.Problem
	again     wake.Soonest
}

// publish writes the shards first and withdraws the Service first. Either way
// importers act once, on the export of the Service.
func (p *publication) publish(ctx context.Context, memo *shards.Memo[uint64]) (err error) {
	id := p.Set.Spec.ClusterID
	p.writer = converge.For[v1alpha1.ResourceExport](p.Leader.Cluster, exports.Owner(id))
	name := names.ServiceExport(id, p.service)
	if p.origin.Service == nil {
		return errors.Join(p.withdraw(ctx, name), p.publishShards(ctx, memo))
	}
	if err := p.publishShards(ctx, memo); err != nil {
		return err
	}
	spec := exports.Service(id, p.origin.Export, p.origin.Service)
	// A headless Service without a selector is given both families, whatever the cluster has.
	if own := cidrs.Families(p.Set.Status.ServiceCIDRs); spec.Service.Type == mcs.Headless && len(own) == 1 && len(spec.Service.IPFamilies) > 1 {
		spec.Service.IPFamilies = own
	}
	if err := exports.ValidateService(&spec.Service.ServiceInfo); err != nil {
		// What was published stays, and its endpoints go on: a typo must not withdraw them.
		p.obstacles = append(p.obstacles, problem.New(v1alpha1.ReasonMalformed, "the Service cannot be exported as it is: %v", err))
		return nil
	}
	p.published, err = p.write(ctx, name, spec)
	return err
}

func (p *publication) publishShards(ctx context.Context, memo *shards.Memo[uint64]) error {
	settled := make(shards.Settled, len(p.origin.Slices))
	defer memo.Keep(p.service, p.Leader.Serial, settled)
	changes, err := p.plan(ctx, memo.Recall(p.service, p.Leader.Serial), settled)
	if err != nil {
		return err
	}
	for _, change := range shards.Order(changes) {
		slice := p.origin.Slices[change.Name]
		var export *v1alpha1.ResourceExport
		if slice == nil {
			err = p.withdraw(ctx, change.Name)
		} else {
			export, err = p.write(ctx, change.Name, exports.Shard(p.Set.Spec.ClusterID, slice, change.After))
		}
		// After a failed write, a later one could remove an endpoint that has not arrived in its new shard.
		if err != nil {
			return err
		}
		if export != nil && export.Refusal() == nil && !change.Bridge {
			settled[change.Name] = shards.Versions{Source: slice.ResourceVersion, Copy: export.ResourceVersion}
		}
	}
	return nil
}

// plan returns the shards that may need a write, and notes the others as settled.
func (p *publication) plan(ctx context.Context, known, settled shards.Settled) (changes []shards.Change, err error) {
	standing := make(map[string]*v1alpha1.ResourceExport, len(p.origin.Slices))
	for name := range p.origin.Slices {
		standing[name] = nil
	}
	ofService := names.ServiceExport(p.Set.Spec.ClusterID, p.service)
	for _, export := range p.Leader.Exports(view.OfService(p.service)) {
		if export.Spec.ClusterID == p.Set.Spec.ClusterID && export.Name != ofService {
			standing[export.Name] = export
		}
	}
	for name, cached := range standing {
		export, err := p.writer.Fresh(ctx, p.Leader.Key(name), cached)
		if err != nil {
			return nil, err
		}
		var after []discoveryv1.Endpoint
		if slice := p.origin.Slices[name]; slice != nil {
			if versions := (shards.Versions{Source: slice.ResourceVersion, Copy: converge.Version(export)}); known[name] == versions {
				settled[name] = versions
				continue
			}
			after = slice.Endpoints
		}
		before := shards.Decode(converge.OrNew(export).Spec.Endpoints)
		changes = append(changes, shards.Change{Name: name, Before: before, After: after, Darkens: shards.Ready(before) > 0 && shards.Ready(after) == 0})
	}
	return changes, nil
}

func (p *publication) write(ctx context.Context, name string, spec v1alpha1.ResourceExportSpec) (*v1alpha1.ResourceExport, error) {
	export, err := p.writer.Converge(ctx, p.Leader.Key(name), func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
		if exports.Says(current, spec) {
			return current
		}
		if current != nil && spec.Kind == v1alpha1.KindEndpoints {
			metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationPublishedAt, time.Now().UTC().Format(time.RFC3339Nano))
		}
		return exports.Publish(current, spec)
	})
	obstacle, err := problem.Split(err)
	if export != nil {
		obstacle = problem.From(export.Refusal())
	}
	if obstacle != nil {
		p.obstacles = append(p.obstacles, obstacle)
	}
	return export, err
}

func (p *publication) withdraw(ctx context.Context, name string) error {
	lease := p.Set.Status.Lease()
	export, err := p.writer.Converge(ctx, p.Leader.Key(name), func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
		return exports.Withdraw(current, lease, time.Now())
	})
	p.again.Within(exports.Linger(export, lease, time.Now()))
	return err
}
