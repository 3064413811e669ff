package exporter

import (
	"context"
	"errors"
	"time"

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

// publication is what one reconcile knows of one Service.
type publication struct {
	link.State
	service types.NamespacedName
	origin  origin.Origin
	// requeue gathers when the reconcile must run again.
	requeue *enqueue.Soonest
}

// outcome is how publishing went.
type outcome struct {
	// published is the export of the Service as it now is, if that was reached.
	published *v1alpha1.ResourceExport
	// problems last until someone acts. A failure is worth a retry.
	problems []*problem.Problem
	failure  error
}

// publish writes the shards first and withdraws the Service first. Either way
// importers act once, on the export of the Service.
func (p publication) publish(ctx context.Context, memo *export.Memo[uint64]) outcome {
	name := names.ServiceExport(p.Set.Spec.ClusterID, p.service)
	if p.origin.Service == nil {
		serviceErr := p.withdraw(ctx, name)
		_, shardsErr := p.publishShards(ctx, memo)
		return outcome{failure: errors.Join(serviceErr, shardsErr)}
	}

	problems, err := p.publishShards(ctx, memo)
	if err != nil {
		return outcome{problems: problems, failure: err}
	}
	spec := p.serviceSpec()
	if err := export.ValidateService(&spec.Service.ServiceInfo); err != nil {
		// What was published stays, and its endpoints go on: a typo must not withdraw them.
		malformed := problem.New(v1alpha1.ReasonMalformed, "the Service cannot be exported as it is: %v", err)
		return outcome{problems: append(problems, malformed)}
	}
	published, err := p.write(ctx, name, spec)
	refusal, err := problem.Split(err)
	return outcome{published: published, problems: append(problems, refusal), failure: err}
}

func (p publication) serviceSpec() v1alpha1.ResourceExportSpec {
	spec := export.ServiceSpec(p.Set.Spec.ClusterID, p.origin.Export, p.origin.Service)
	// A headless Service without a selector is given both families, whatever the cluster has.
	own := network.IPFamilies(p.Set.Status.ServiceCIDRs)
	if spec.Service.Type == mcs.Headless && len(own) == 1 && len(spec.Service.IPFamilies) > 1 {
		spec.Service.IPFamilies = own
	}
	return spec
}

func (p publication) publishShards(ctx context.Context, memo *export.Memo[uint64]) ([]*problem.Problem, error) {
	shards, err := p.readShards(ctx)
	if err != nil {
		return nil, err
	}
	writes, settled := p.planShards(shards, memo.Recall(p.service, p.Leader.Serial))
	defer memo.Keep(p.service, p.Leader.Serial, settled)

	return converge.InOrder(writes, func(w export.Write) error {
		slice := p.origin.Slices[w.Name]
		if slice == nil {
			return p.withdraw(ctx, w.Name)
		}
		written, err := p.write(ctx, w.Name, export.ShardSpec(p.Set.Spec.ClusterID, slice, w.After))
		if err == nil && !w.Interim {
			settled[w.Name] = export.Versions{Source: slice.ResourceVersion, Copy: written.ResourceVersion}
		}
		return err
	})
}

// readShards returns, by name, each shard that exists on the leader, and nil for each that should and does not.
func (p publication) readShards(ctx context.Context) (shards map[string]*v1alpha1.ResourceExport, err error) {
	shards = make(map[string]*v1alpha1.ResourceExport, len(p.origin.Slices))
	for name := range p.origin.Slices {
		shards[name] = nil
	}
	ofService := names.ServiceExport(p.Set.Spec.ClusterID, p.service)
	for _, cached := range p.Leader.Exports(leadercache.OfService(p.service)) {
		if cached.Spec.ClusterID == p.Set.Spec.ClusterID && cached.Name != ofService {
			shards[cached.Name] = cached
		}
	}
	writer := p.writer()
	for name, cached := range shards {
		shards[name], err = writer.Fresh(ctx, p.Leader.Key(name), cached)
		if err != nil {
			return nil, err
		}
	}
	return shards, nil
}

// planShards returns, in order, the writes that may be needed. The other shards are still as known, and settled.
func (p publication) planShards(
	shards map[string]*v1alpha1.ResourceExport, known export.Settled,
) (writes []export.Write, settled export.Settled) {
	settled = make(export.Settled, len(shards))
	for name, shard := range shards {
		slice := p.origin.Slices[name]
		versions := export.Versions{Source: kube.Version(slice), Copy: kube.Version(shard)}
		if slice != nil && known[name] == versions {
			settled[name] = versions
			continue
		}
		before, after := export.DecodeEndpoints(kube.OrNew(shard).Spec.Endpoints), kube.OrNew(slice).Endpoints
		writes = append(writes, export.Write{
			Name:        name,
			Before:      before,
			After:       after,
			EndsTraffic: export.CountReady(before) > 0 && export.CountReady(after) == 0,
		})
	}
	return export.OrderWrites(writes), settled
}

// write publishes one export. If the leader has refused it, that is returned as a Problem.
func (p publication) write(
	ctx context.Context, name string, spec v1alpha1.ResourceExportSpec,
) (*v1alpha1.ResourceExport, error) {
	publish := func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
		if current != nil && spec.Kind == v1alpha1.KindEndpoints && !export.UpToDate(current, spec) {
			now := time.Now().UTC().Format(time.RFC3339Nano)
			metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationPublishedAt, now)
		}
		return export.Publish(current, spec)
	}
	written, err := p.writer().Converge(ctx, p.Leader.Key(name), publish)
	if err == nil && written.Refusal() != nil {
		return written, problem.From(written.Refusal())
	}
	return written, err
}

func (p publication) withdraw(ctx context.Context, name string) error {
	lease := p.Set.Status.Lease()
	withdraw := func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
		return withdrawal.Withdraw(current, lease, time.Now())
	}
	withdrawn, err := p.writer().Converge(ctx, p.Leader.Key(name), withdraw)
	p.requeue.Within(withdrawal.UntilRemoval(withdrawn, lease, time.Now()))
	if refusal, _ := problem.Split(err); refusal != nil {
		return errors.New(refusal.Message) // A Problem is not retried, and a withdrawal must be.
	}
	return err
}

func (p publication) writer() *converge.Writer[v1alpha1.ResourceExport, *v1alpha1.ResourceExport] {
	return converge.For[v1alpha1.ResourceExport](p.Leader.Cluster, export.OwnerLabels(p.Set.Spec.ClusterID))
}
