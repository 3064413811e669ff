package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/sandbox"
)

// The bare relay is the least that any such system could do: watch, convert,
// write. It has no cache, no queue and no rules, and repairs nothing.

// follow calls do, on some workers, for each object that appears or changes in a Namespace.
func follow[T client.Object](
	ctx context.Context, c *sandbox.Cluster, list client.ObjectList, namespace string, workers int,
	do func(context.Context, T, watch.EventType) error,
) error {
	backlog, err := events(ctx, c, list, namespace)
	if err != nil {
		return err
	}
	for range workers {
		go func() {
			for e := range backlog {
				if obj, ok := e.Object.(T); ok {
					if err := do(ctx, obj, e.Type); err != nil && ctx.Err() == nil {
						fmt.Fprintln(os.Stderr, "relay:", err)
					}
				}
			}
		}()
	}
	return nil
}

// relayChanges copies the one slice of a Namespace from east through the leader to west.
func (b bench) relayChanges(ctx context.Context, namespace string) error {
	shard := &v1alpha1.ResourceExport{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shard"}}
	toLeader := func(ctx context.Context, slice *discoveryv1.EndpointSlice, _ watch.EventType) error {
		shard.Spec = shardOf("east", slice)
		return createOrUpdate(ctx, b.Leader, shard)
	}
	copied := sandbox.Slice(namespace, "relayed", "relayed", nil)
	toWest := func(ctx context.Context, e *v1alpha1.ResourceExport, _ watch.EventType) error {
		copied.Endpoints = export.DecodeEndpoints(e.Spec.Endpoints)
		return createOrUpdate(ctx, b.west, copied)
	}
	return errors.Join(
		follow(ctx, b.east, &discoveryv1.EndpointSliceList{}, namespace, 1, toLeader),
		follow(ctx, b.Leader, &v1alpha1.ResourceExportList{}, namespace, 1, toWest),
	)
}

func createOrUpdate(ctx context.Context, c *sandbox.Cluster, obj client.Object) error {
	obj.SetManagedFields(nil)
	if obj.GetResourceVersion() == "" {
		return c.Client.Create(ctx, obj)
	}
	return c.Client.Update(ctx, obj)
}

// relayExports makes, for each new ServiceExport, the objects and the status that Atoll would.
func (b bench) relayExports(ctx context.Context, namespace string) error {
	return errors.Join(
		follow(ctx, b.east, &mcs.ServiceExportList{}, namespace, workers, b.relayExport),
		follow(ctx, b.Leader, &v1alpha1.ResourceExportList{}, namespace, workers, b.relayMerge),
		follow(ctx, b.Leader, &v1alpha1.ResourceImportList{}, namespace, workers, importer{b, b.east}.relayImport),
		follow(ctx, b.Leader, &v1alpha1.ResourceImportList{}, namespace, workers, importer{b, b.west}.relayImport),
	)
}

// relayExport does the exporter's writes: a shard, the Service's export, and the status.
func (b bench) relayExport(ctx context.Context, e *mcs.ServiceExport, event watch.EventType) error {
	if event != watch.Added {
		return nil
	}
	slice := sandbox.Slice(e.Namespace, e.Name, e.Name, b.east.Pods(1, bulkEndpoints))
	if err := b.Leader.Client.Create(ctx, &v1alpha1.ResourceExport{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name + ".shard"},
		Spec:       shardOf("east", slice),
	}); err != nil {
		return err
	}
	if err := b.Leader.Client.Create(ctx, &v1alpha1.ResourceExport{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name},
		Spec:       export.ServiceSpec(setOf("east"), e, sandbox.Service(e.Namespace, e.Name)),
	}); err != nil {
		return err
	}
	report.Set(&e.Status.Conditions, 1,
		problem.Condition(mcs.ServiceExportConditionValid, nil),
		problem.Condition(mcs.ServiceExportConditionReady, nil),
		report.Conflict(nil),
	)
	return b.east.Client.Status().Update(ctx, e)
}

// relayMerge does the leader's write: an import for each export of a Service.
func (b bench) relayMerge(ctx context.Context, e *v1alpha1.ResourceExport, _ watch.EventType) error {
	if e.Spec.Service == nil {
		return nil
	}
	return b.Leader.Client.Create(ctx, &v1alpha1.ResourceImport{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name},
		Spec: v1alpha1.ResourceImportSpec{
			Kind:        v1alpha1.KindService,
			ServiceName: e.Spec.ServiceName,
			Clusters:    []v1alpha1.Contributor{{ClusterID: "east"}},
			Service:     &e.Spec.Service.ServiceInfo,
		},
	})
}

// importer is the relay's part in one member.
type importer struct {
	bench
	member *sandbox.Cluster
}

// relayImport does the importer's writes: the derived Service, a slice, the ServiceImport, and its status.
func (i importer) relayImport(ctx context.Context, merged *v1alpha1.ResourceImport, _ watch.EventType) error {
	derived := sandbox.Service(merged.Namespace, merged.Name+"-clusterset")
	if err := i.member.Client.Create(ctx, derived); err != nil {
		return err
	}
	slice := sandbox.Slice(merged.Namespace, derived.Name, derived.Name, i.east.Pods(1, bulkEndpoints))
	if err := i.member.Client.Create(ctx, slice); err != nil {
		return err
	}
	imported := &mcs.ServiceImport{
		ObjectMeta: metav1.ObjectMeta{Namespace: merged.Namespace, Name: merged.Name},
		Spec: mcs.ServiceImportSpec{
			Type:  mcs.ClusterSetIP,
			Ports: merged.Spec.Service.Ports,
			IPs:   derived.Spec.ClusterIPs,
		},
	}
	if err := i.member.Client.Create(ctx, imported); err != nil {
		return err
	}
	imported.Status = mcs.ServiceImportStatus{
		EndpointSliceObjects: mcs.EndpointSliceObjectsPresent,
		Clusters:             []mcs.ClusterStatus{{Cluster: "east"}},
	}
	report.Set(&imported.Status.Conditions, 1, problem.Condition(mcs.ServiceImportConditionReady, nil))
	return i.member.Client.Status().Update(ctx, imported)
}

// shardOf returns the export of a whole slice.
func shardOf(clusterID string, slice *discoveryv1.EndpointSlice) v1alpha1.ResourceExportSpec {
	spec := export.ShardSpec(clusterID, slice)
	spec.Endpoints.Groups = export.EncodeEndpoints(slice.Endpoints, nil)
	return spec
}
