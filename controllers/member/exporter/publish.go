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
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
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
	again     enqueue.Soonest
}

// publish writes the shards first and withdraws the Service first. Either way
// importers act once, on the export of the Service.
func (p *publication) publish(ctx context.Context, memo *export.Memo[uint64]) (err error) {
	id := p.Set.Spec.ClusterID
	p.writer = converge.For[v1alpha1.ResourceExport](p.Leader.Cluster, export.OwnerLabels(id))
	name := names.ServiceExport(id, p.service)
	if p.origin.Service == nil {
		return errors.Join(p.withdraw(ctx, name), p.publishShards(ctx, memo))
	}
	if err := p.publishShards(ctx, memo); err != nil {
		return err
	}
	spec := export.ServiceSpec(id, p.origin.Export, p.origin.Service)
	// A headless Service without a selector is given both families, whatever the cluster has.
	if own := network.IPFamilies(p.Set.Status.ServiceCIDRs); spec.Service.Type == mcs.Headless && len(own) == 1 && len(spec.Service.IPFamilies) > 1 {
		spec.Service.IPFamilies = own
	}
	if err := export.ValidateService(&spec.Service.ServiceInfo); err != nil {
		// What was published stays, and its endpoints go on: a typo must not withdraw them.
		p.obstacles = append(p.obstacles, problem.New(v1alpha1.ReasonMalformed, "the Service cannot be exported as it is: %v", err))
		return nil
	}
	p.published, err = p.write(ctx, name, spec)
	return err
}

func (p *publication) publishShards(ctx context.Context, memo *export.Memo[uint64]) error {
	settled := make(export.Settled, len(p.origin.Slices))
	defer memo.Keep(p.service, p.Leader.Serial, settled)
	changes, err := p.plan(ctx, memo.Recall(p.service, p.Leader.Serial), settled)
	if err != nil {
		return err
	}
	for _, change := range export.OrderWrites(changes) {
		slice := p.origin.Slices[change.Name]
		var exp *v1alpha1.ResourceExport
		if slice == nil {
			err = p.withdraw(ctx, change.Name)
		} else {
			exp, err = p.write(ctx, change.Name, export.ShardSpec(p.Set.Spec.ClusterID, slice, change.After))
		}
		// After a failed write, a later one could remove an endpoint that has not arrived in its new shard.
		if err != nil {
			return err
		}
		if exp != nil && exp.Refusal() == nil && !change.Interim {
			settled[change.Name] = export.Versions{Source: slice.ResourceVersion, Copy: exp.ResourceVersion}
		}
	}
	return nil
}

// plan returns the shards that may need a write, and notes the others as settled.
func (p *publication) plan(ctx context.Context, known, settled export.Settled) (changes []export.Write, err error) {
	standing := make(map[string]*v1alpha1.ResourceExport, len(p.origin.Slices))
	for name := range p.origin.Slices {
		standing[name] = nil
	}
	ofService := names.ServiceExport(p.Set.Spec.ClusterID, p.service)
	for _, export := range p.Leader.Exports(leadercache.OfService(p.service)) {
		if export.Spec.ClusterID == p.Set.Spec.ClusterID && export.Name != ofService {
			standing[export.Name] = export
		}
	}
	for name, cached := range standing {
		exp, err := p.writer.Fresh(ctx, p.Leader.Key(name), cached)
		if err != nil {
			return nil, err
		}
		var after []discoveryv1.Endpoint
		if slice := p.origin.Slices[name]; slice != nil {
			if versions := (export.Versions{Source: slice.ResourceVersion, Copy: kube.Version(exp)}); known[name] == versions {
				settled[name] = versions
				continue
			}
			after = slice.Endpoints
		}
		before := export.DecodeEndpoints(kube.OrNew(exp).Spec.Endpoints)
		changes = append(changes, export.Write{Name: name, Before: before, After: after, EndsTraffic: export.CountReady(before) > 0 && export.CountReady(after) == 0})
	}
	return changes, nil
}

func (p *publication) write(ctx context.Context, name string, spec v1alpha1.ResourceExportSpec) (*v1alpha1.ResourceExport, error) {
	export, err := p.writer.Converge(ctx, p.Leader.Key(name), func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
		if export.UpToDate(current, spec) {
			return current
		}
		if current != nil && spec.Kind == v1alpha1.KindEndpoints {
			metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationPublishedAt, time.Now().UTC().Format(time.RFC3339Nano))
		}
		return export.Publish(current, spec)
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
		return withdrawal.Withdraw(current, lease, time.Now())
	})
	p.again.Within(withdrawal.UntilRemoval(export, lease, time.Now()))
	return err
}
