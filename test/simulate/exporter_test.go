package simulate

import (
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/serviceimport"
)

// This file stands for controllers/member/exporter.

// originOf stands for origin.Finder.
func (c *controller) originOf(key client.ObjectKey) origin.Origin {
	cached := c.local.current.objects
	o := origin.Origin{Export: one[*mcs.ServiceExport](cached, key)}
	if o.Export == nil {
		return o
	}
	o.Service, o.Slices = one[*corev1.Service](cached, key), map[string]*discoveryv1.EndpointSlice{}
	for _, slice := range every[*discoveryv1.EndpointSlice](cached) {
		if service, exportable := origin.ServiceOf(slice); exportable && service == key {
			o.Slices[names.Shard(c.id, key, slice.Name, slice.AddressType)] = slice
		}
	}
	return o
}

// publication is one reconcile.
type publication struct {
	origin.Origin
	clusterID string
	service   client.ObjectKey
	leader    *cache
	writer    *converge.Writer[v1alpha1.ResourceExport, *v1alpha1.ResourceExport]
	hiding    export.Hiding
	requeue   enqueue.Soonest
}

func (c *controller) export(key client.ObjectKey) (time.Duration, error) {
	p := &publication{Origin: c.originOf(key), clusterID: c.id, service: key, leader: c.leaderCache()}
	c.ledger.Want(key.Name, p.Wanted(c.id))
	if p.leader == nil {
		return 0, nil
	}
	defer c.ledger.Tried(c.serial, key.Name)
	p.writer = converge.For[v1alpha1.ResourceExport](p.leader.Cluster, export.OwnerLabels(c.id))
	p.hiding = export.HidingIn(c.set(), func() *network.Ranges { return nil })

	name := names.ServiceExport(c.id, key)
	if p.Service == nil {
		_, err := p.withdraw(name)
		err = errors.Join(err, p.publishShards())
		return p.requeue.After(), err
	}
	shardsErr := p.publishShards()
	imported := kube.OrNew(one[*mcs.ServiceImport](c.local.current.objects, key))
	spec := export.ServiceSpec(c.set(), p.Export, p.Service)
	spec.Service.OlderExporters = serviceimport.RecordedAgreement(imported.Annotations).OlderThan(c.id)
	spec.Service.ProxyOnly = p.hiding.All
	_, err := p.write(name, spec)
	return p.requeue.After(), errors.Join(shardsErr, err)
}

func (p *publication) publishShards() error {
	all := slices.Collect(maps.Keys(p.Slices))
	for _, e := range every[*v1alpha1.ResourceExport](p.leader.objects) {
		if e.Spec.Kind == v1alpha1.KindEndpoints && e.Spec.ClusterID == p.clusterID && e.Spec.Key() == p.service {
			all = append(all, e.Name)
		}
	}
	slices.Sort(all)

	shards := map[string]*v1alpha1.ResourceExport{}
	var writes []export.Write
	for _, name := range slices.Compact(all) {
		shard, err := p.writer.Read(ctx, onLeader(name))
		if err != nil {
			return err
		}
		shards[name] = shard
		writes = append(writes, export.ShardWrite(name, shard, p.Slices[name]))
	}
	_, err := export.WriteInOrder(writes, func(w export.Write) (string, error) {
		shard, err := p.writeShard(w, shards[w.Name])
		return kube.Version(shard), err
	}).Split()
	return err
}

func (p *publication) writeShard(w export.Write, existing *v1alpha1.ResourceExport) (*v1alpha1.ResourceExport, error) {
	var spec v1alpha1.ResourceExportSpec
	switch slice := p.Slices[w.Name]; {
	case slice != nil:
		spec = export.ShardSpec(p.clusterID, slice)
	case len(w.After) > 0:
		spec = *existing.Spec.DeepCopy()
	default:
		return p.withdraw(w.Name)
	}
	export.SetEndpoints(spec.Endpoints, w.After, nil, p.hiding.Hides)
	return p.write(w.Name, spec)
}

func (p *publication) write(name string, spec v1alpha1.ResourceExportSpec) (*v1alpha1.ResourceExport, error) {
	return p.writer.Converge(ctx, onLeader(name), func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
		return export.Publish(current, spec)
	})
}

func (p *publication) withdraw(name string) (*v1alpha1.ResourceExport, error) {
	withdrawn, err := p.writer.Converge(ctx, onLeader(name),
		func(current *v1alpha1.ResourceExport) *v1alpha1.ResourceExport {
			return withdrawal.Withdraw(current, lease, time.Now())
		})
	p.requeue.Within(withdrawal.UntilRemoval(withdrawn, lease, time.Now()))
	return withdrawn, err
}
