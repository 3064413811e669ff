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
func follow[T client.Object](ctx context.Context, c *sandbox.Cluster, list client.ObjectList, namespace string, workers int, do func(T, watch.EventType) error) error {
	backlog, err := events(ctx, c, list, namespace)
	if err != nil {
		return err
	}
	for range workers {
		go func() {
			for e := range backlog {
				if obj, ok := e.Object.(T); ok {
					if err := do(obj, e.Type); err != nil && ctx.Err() == nil {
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
	put := func(c *sandbox.Cluster, obj client.Object) error {
		if obj.SetManagedFields(nil); obj.GetResourceVersion() == "" {
			return c.Client.Create(ctx, obj)
		}
		return c.Client.Update(ctx, obj)
	}
	shard := &v1alpha1.ResourceExport{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shard"}}
	copied := sandbox.Slice(namespace, "relayed", "relayed", nil)
	return errors.Join(
		follow(ctx, b.east, &discoveryv1.EndpointSliceList{}, namespace, 1, func(slice *discoveryv1.EndpointSlice, _ watch.EventType) error {
			shard.Spec = export.ShardSpec("east", slice, slice.Endpoints)
			return put(b.Leader, shard)
		}),
		follow(ctx, b.Leader, &v1alpha1.ResourceExportList{}, namespace, 1, func(e *v1alpha1.ResourceExport, _ watch.EventType) error {
			copied.Endpoints = export.DecodeEndpoints(e.Spec.Endpoints)
			return put(b.west, copied)
		}),
	)
}

// relayExports makes, for each new ServiceExport, the objects and the status that Atoll would.
func (b bench) relayExports(ctx context.Context, namespace string) error {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	ready := problem.Condition(mcs.ServiceExportConditionReady, nil)
	err := errors.Join(
		follow(ctx, b.east, &mcs.ServiceExportList{}, namespace, workers, func(e *mcs.ServiceExport, event watch.EventType) error {
			if event != watch.Added {
				return nil
			}
			slice := sandbox.Slice(namespace, e.Name, e.Name, b.east.Pods(1, bulkEndpoints))
			report.Set(&e.Status.Conditions, 1, problem.Condition(mcs.ServiceExportConditionValid, nil), ready, report.Conflict(nil))
			return errors.Join(
				b.Leader.Client.Create(ctx, &v1alpha1.ResourceExport{ObjectMeta: named(e.Name + ".shard"), Spec: export.ShardSpec("east", slice, slice.Endpoints)}),
				b.Leader.Client.Create(ctx, &v1alpha1.ResourceExport{ObjectMeta: named(e.Name), Spec: export.ServiceSpec("east", e, sandbox.Service(namespace, e.Name))}),
				b.east.Client.Status().Update(ctx, e))
		}),
		follow(ctx, b.Leader, &v1alpha1.ResourceExportList{}, namespace, workers, func(e *v1alpha1.ResourceExport, _ watch.EventType) error {
			if e.Spec.Service == nil {
				return nil
			}
			return b.Leader.Client.Create(ctx, &v1alpha1.ResourceImport{ObjectMeta: named(e.Name), Spec: v1alpha1.ResourceImportSpec{
				Kind: v1alpha1.KindService, ServiceName: e.Spec.ServiceName, Clusters: []v1alpha1.Contributor{{ClusterID: "east"}}, Service: &e.Spec.Service.ServiceInfo,
			}})
		}))
	for _, c := range []*sandbox.Cluster{b.east, b.west} {
		err = errors.Join(err, follow(ctx, b.Leader, &v1alpha1.ResourceImportList{}, namespace, workers, func(i *v1alpha1.ResourceImport, _ watch.EventType) error {
			derived := sandbox.Service(namespace, i.Name+"-clusterset")
			err := errors.Join(c.Client.Create(ctx, derived), c.Client.Create(ctx, sandbox.Slice(namespace, derived.Name, derived.Name, b.east.Pods(1, bulkEndpoints))))
			imported := &mcs.ServiceImport{ObjectMeta: named(i.Name), Spec: mcs.ServiceImportSpec{Type: mcs.ClusterSetIP, Ports: i.Spec.Service.Ports, IPs: derived.Spec.ClusterIPs}}
			err = errors.Join(err, c.Client.Create(ctx, imported))
			imported.Status = mcs.ServiceImportStatus{EndpointSliceObjects: mcs.EndpointSliceObjectsPresent, Clusters: []mcs.ClusterStatus{{Cluster: "east"}}}
			report.Set(&imported.Status.Conditions, 1, ready)
			return errors.Join(err, c.Client.Status().Update(ctx, imported))
		}))
	}
	return err
}
