package exporter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// outcome is how publishing went.
type outcome struct {
	// published is the export of the Service as it now is, if that was reached.
	published *v1alpha1.ResourceExport
	// problems last until someone acts. A failure is worth a retry.
	problems []*problem.Problem
	failure  error
	// stale is set if an export that exists could not be updated, so that peers may have dead endpoints from it.
	stale error
}

// add takes in the result of one write.
func (o *outcome) add(err error) {
	refusal, failure := problem.Split(err)
	o.problems, o.failure = append(o.problems, refusal), cmp.Or(o.failure, failure)
	if errors.As(err, &updateError{}) {
		o.stale = cmp.Or(o.stale, err)
	}
}

// updateError is a failure to change an export that exists.
type updateError struct{ error }

func (e updateError) Unwrap() error { return e.error }

// publish writes the shards first and withdraws the Service first. Either way importers act once,
// on the export of the Service. A write that fails holds up no other.
func (p publication) publish(ctx context.Context, memo *export.Memo[shardInputs]) (result outcome) {
	name := names.ServiceExport(p.Set.Spec.ClusterID, p.service)
	if p.origin.Service == nil {
		_, err := p.withdraw(ctx, name)
		result.add(err)
	}
	for _, err := range p.publishShards(ctx, memo) {
		result.add(err)
	}
	if p.origin.Service == nil {
		return result
	}

	spec := p.serviceSpec()
	if err := export.ValidateService(&spec.Service.ServiceInfo); err != nil {
		// What was published stays, and its endpoints go on: a typo must not withdraw them.
		result.add(problem.New(v1alpha1.ReasonMalformed, "the Service cannot be exported as it is: %v", err))
		return result
	}
	published, err := p.write(ctx, name, spec)
	result.published = published
	result.add(err)
	return result
}

func (p publication) serviceSpec() v1alpha1.ResourceExportSpec {
	spec := export.ServiceSpec(p.Set, p.origin.Export, p.origin.Service)
	spec.Service.OlderExporters = p.agreement.OlderThan(p.Set.Spec.ClusterID)
	spec.Service.ProxyOnly = p.inputs.hiding.All
	// A headless Service without a selector is given both families, whatever the cluster has.
	own := network.IPFamilies(p.Set.Status.ServiceCIDRs)
	if spec.Service.Type == mcs.Headless && len(own) == 1 && len(spec.Service.IPFamilies) > 1 {
		spec.Service.IPFamilies = own
	}
	return spec
}

// publishShards returns what failed, in an order that does not vary.
func (p publication) publishShards(ctx context.Context, memo *export.Memo[shardInputs]) (failures []error) {
	shards, err := p.readShards(ctx)
	if err != nil {
		return []error{err}
	}
	writes, settled := p.planShards(shards, memo.Recall(p.service, p.inputs))
	offered := offeredIn(shards)
	written := export.WriteInOrder(writes, func(w export.Write) (string, error) {
		shard, err := p.writeShard(ctx, w, shards[w.Name], offered)
		return kube.Version(shard), err
	})

	for name, version := range written.Done {
		if slice := p.origin.Slices[name]; slice != nil {
			settled[name] = export.Versions{Source: slice.ResourceVersion, Copy: version}
		}
	}
	memo.Keep(p.service, p.inputs, settled)
	for _, name := range slices.Sorted(maps.Keys(written.Failed)) {
		failures = append(failures, written.Failed[name])
	}
	return failures
}

func (p publication) writeShard(
	ctx context.Context, w export.Write, existing *v1alpha1.ResourceExport, offered func(address string) bool,
) (*v1alpha1.ResourceExport, error) {
	slice := p.origin.Slices[w.Name]
	unopened, err := p.unopened(ctx, slice, offered)
	if err != nil {
		return nil, err
	}
	if slice != nil {
		spec := export.ShardSpec(p.Set.Spec.ClusterID, slice)
		export.SetEndpoints(spec.Endpoints, w.After, unopened, p.inputs.hiding.Hides)
		spec.Endpoints.Ports = export.FitPorts(slice.Ports, kube.OrNew(kube.OrNew(existing).Spec.Endpoints).Ports)
		return p.write(ctx, w.Name, spec)
	}
	if len(w.After) == 0 {
		return p.withdraw(ctx, w.Name)
	}
	// Its slice is gone, and it stays for the endpoints that cannot move out yet.
	spec := existing.Spec.DeepCopy()
	export.SetEndpoints(spec.Endpoints, w.After, nil, p.inputs.hiding.Hides)
	return p.write(ctx, w.Name, *spec)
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

// planShards returns the writes that may be needed. The other shards are still as known, and settled.
func (p publication) planShards(
	shards map[string]*v1alpha1.ResourceExport, known export.Settled,
) (writes []export.Write, settled export.Settled) {
	settled = make(export.Settled, len(shards))
	for name, shard := range shards {
		slice := p.origin.Slices[name]
		versions := export.Versions{Source: kube.Version(slice), Copy: kube.Version(shard)}
		if slice != nil && known[name] == versions && !awaitsReceipt(shard) {
			settled[name] = versions
			continue
		}
		writes = append(writes, export.ShardWrite(name, shard, slice))
	}
	return writes, settled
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
	written, err := p.converge(ctx, name, publish)
	if err == nil && written.Refusal() != nil {
		return written, problem.From(written.Refusal())
	}
	return written, err
}

func (p publication) withdraw(ctx context.Context, name string) (*v1alpha1.ResourceExport, error) {
	lease := p.Set.Status.Lease()
	withdrawn, err := p.converge(ctx, name, func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
		return withdrawal.Withdraw(current, lease, time.Now())
	})
	p.requeue.Within(withdrawal.UntilRemoval(withdrawn, lease, time.Now()))
	return withdrawn, err
}

// converge writes one export, and marks the failures that leave it out of date as an updateError.
func (p publication) converge(
	ctx context.Context, name string, decide converge.Decide[v1alpha1.ResourceExport],
) (*v1alpha1.ResourceExport, error) {
	var offered, isShard bool
	written, err := p.writer().Converge(ctx, p.Leader.Key(name),
		func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
			offered = current != nil && !current.Spec.Withdrawn
			isShard = offered && current.Spec.Kind == v1alpha1.KindEndpoints
			return decide(current)
		})
	// A Service's field that does not fit the schema keeps no dead endpoint, and must not cost the member its traffic.
	if refusal, _ := problem.Split(err); err != nil && offered && (isShard || kube.OrNew(refusal).Field == "") {
		return nil, updateError{err}
	}
	return written, err
}

// writer owns whatever has one of the member's names, since the leader lets nobody else use those.
func (p publication) writer() *converge.Writer[v1alpha1.ResourceExport, *v1alpha1.ResourceExport] {
	return converge.For[v1alpha1.ResourceExport](p.Leader.Cluster, export.OwnerLabels(p.Set.Spec.ClusterID)).
		OrMarked(func(metav1.Object) bool { return true }).
		WithoutSlowCreates()
}
