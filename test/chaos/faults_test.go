//go:build slow

package chaos

import (
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

var faults = []step{
	{8, (*run).stopController},
	{5, (*run).stopAPIServer},
	{6, (*run).breakLink},
	{8, (*run).mendOne},
	{4, (*run).outlastLease},
	{9, (*run).deleteOnLeader},
	{1, (*run).deleteMemberCluster},
	{4, (*run).deleteOnMember},
	{3, (*run).blackOut},
	{2, (*run).backUp},
	{2, (*run).restore},
	{1, (*run).rebuild},
	{4, (*run).stopSync},
	{2, (*run).stopConsul},
	{1, (*run).deleteInConsul},
	{3, (*run).dropConnection},
	{2, (*run).refuseUpdates},
	{2, (*run).killRegistry},
}

// fault is one that lasts until it is mended.
type fault struct {
	cluster *sandbox.Cluster
	// process is nil for a link.
	process *sandbox.Process
	frozen  bool
}

// backup is what the leader knew when it was last backed up.
type backup struct {
	exists          bool
	joined, drained map[string]bool
	cannotUpdate    string
}

func (r *run) answers(c *sandbox.Cluster) bool {
	return !slices.ContainsFunc(r.faults, func(f fault) bool { return f.process == c.APIServer })
}

// admit adds a fault to those that last, unless it is one of them or there are too many.
func (r *run) admit(f fault) bool {
	const atOnce = 3
	begun := slices.ContainsFunc(r.faults, func(other fault) bool {
		return other.cluster == f.cluster && other.process == f.process
	})
	if begun || len(r.faults) == atOnce {
		return false
	}
	r.faults = append(r.faults, f)
	return true
}

// begin notes a fault, and reports whether it may happen.
// Only one in a member can make that member silent: the leader's must not.
func (r *run) begin(f fault, format string, args ...any) bool {
	if r.spared[f.cluster.Name] || !r.admit(f) {
		return false
	}
	r.intend(func() { r.window.maybeSilent[f.cluster.Name] = true }, format, args...)
	return true
}

func (r *run) stopController(context.Context) error {
	c := pick(r, r.Clusters)
	return r.stop(c, pick(r, c.Controllers))
}

func (r *run) stopAPIServer(context.Context) error {
	c := pick(r, append([]*sandbox.Cluster{r.Leader, r.Leader}, r.Clusters...))
	return r.stop(c, c.APIServer)
}

func (r *run) stop(c *sandbox.Cluster, p *sandbox.Process) error {
	switch frozen := r.random.IntN(2) == 0; {
	case frozen && r.begin(fault{c, p, true}, "SIGSTOP %s", p.Name()):
		p.Signal(syscall.SIGSTOP)
	case !frozen && r.begin(fault{c, p, false}, "SIGKILL %s", p.Name()):
		p.Kill()
	default:
		return errImpossible
	}
	return nil
}

func (r *run) breakLink(context.Context) error {
	switch id, silently := pick(r, memberIDs), r.random.IntN(2) == 0; {
	case silently && r.begin(fault{cluster: r.Cluster(id)}, "silence the link of %s", id):
		r.Links[id].Silence()
	case !silently && r.begin(fault{cluster: r.Cluster(id)}, "cut the link of %s", id):
		r.Links[id].Cut()
	default:
		return errImpossible
	}
	return nil
}

// dropConnection closes a member's connections once. That excuses nothing.
func (r *run) dropConnection(context.Context) error {
	id := pick(r, memberIDs)
	r.notef("drop the connection of %s", id)
	r.Links[id].Drop()
	return nil
}

func (r *run) mendOne(ctx context.Context) error {
	if len(r.faults) == 0 {
		return errImpossible
	}
	return r.mend(ctx, r.random.IntN(len(r.faults)))
}

func (r *run) mend(ctx context.Context, i int) error {
	f := r.faults[i]
	r.faults = slices.Delete(r.faults, i, i+1)
	switch {
	case f.process == nil:
		r.notef("mend the link of %s", f.cluster.Name)
		r.Links[f.cluster.Name].Mend()
	case f.frozen:
		r.notef("SIGCONT %s", f.process.Name())
		r.noteThaw(f)
		f.process.Signal(syscall.SIGCONT)
	case f.process == f.cluster.APIServer || f.process == r.Catalog.Process:
		r.notef("start %s", f.process.Name())
		return f.process.Start(ctx)
	default:
		r.notef("start %s", f.process.Name())
		f.process.Stop()   // A proxy that still drains gets a last grace period.
		f.process.Launch() // It is not ready while its API server is down.
	}
	return nil
}

func (r *run) outlastLease(ctx context.Context) error {
	if len(r.faults) == 0 {
		return errImpossible
	}
	r.notef("wait for longer than a lease")
	pause(ctx, lease+time.Second/2)
	return nil
}

// blackOut stops the leader's API server for so long that every Lease looks dead when it is back.
func (r *run) blackOut(ctx context.Context) error {
	if err := r.stop(r.Leader, r.Leader.APIServer); err != nil {
		return err
	}
	if err := r.outlastLease(ctx); err != nil {
		return err
	}
	return r.mend(ctx, len(r.faults)-1)
}

func (r *run) deleteOnLeader(ctx context.Context) error {
	if !r.answers(r.Leader) {
		return errImpossible
	}
	loss := r.random.IntN(8)
	if r.faulty != nil && loss != 1 {
		loss = 7 // The ResourceImports are the leader's memory of who was first.
	}
	switch home := client.InNamespace(v1alpha1.DefaultLeaderNamespace); loss {
	case 0:
		r.notef("delete every ResourceExport and ResourceImport")
		return errors.Join(
			r.Leader.Client.DeleteAllOf(ctx, &v1alpha1.ResourceExport{}, home),
			r.Leader.Client.DeleteAllOf(ctx, &v1alpha1.ResourceImport{}, home),
		)
	case 1:
		r.notef("delete a Lease")
		return r.deleteOne(ctx, r.Leader, &coordinationv1.LeaseList{}, home)
	case 2, 3:
		r.notef("delete a ResourceImport")
		return r.deleteOne(ctx, r.Leader, &v1alpha1.ResourceImportList{})
	}
	r.notef("delete a ResourceExport")
	return r.deleteOne(ctx, r.Leader, &v1alpha1.ResourceExportList{})
}

func (r *run) deleteMemberCluster(ctx context.Context) error {
	id := pick(r, memberIDs)
	if !r.answers(r.Leader) || !r.model.joined[id] || r.faulty != nil {
		return errImpossible
	}
	r.intend(func() {
		r.forgotten[id] = true
		r.window.rewound = true
		r.window.undrained[id] = true
	}, "delete the MemberCluster %s", id)
	return harness.Own[v1alpha1.MemberCluster](r.Leader, id).Delete(ctx)
}

// deleteOnMember spares one of the two objects that remember an import's IP.
func (r *run) deleteOnMember(ctx context.Context) error {
	p, c, ok := r.somewhere()
	kind := pick(r, []string{"ServiceImport", "Service", "EndpointSlice", "ClusterGateway"})
	if !ok || r.window.deleted[p] != "" {
		return errImpossible
	}
	r.intend(func() { r.window.deleted[p] = kind }, "delete a %s at %v", kind, p)
	list := map[string]client.ObjectList{
		"ServiceImport": &mcs.ServiceImportList{},
		"Service":       &corev1.ServiceList{},
		"EndpointSlice": &discoveryv1.EndpointSliceList{},
	}[kind]
	if list == nil {
		return r.deleteOne(ctx, c, &v1alpha1.ClusterGatewayList{})
	}
	return r.deleteOne(ctx, c, list, client.MatchingLabels{"atoll.dev/service": p.service})
}

func (r *run) backUp(context.Context) error {
	if r.faulty != nil {
		return errImpossible
	}
	r.notef("back up the leader")
	r.backup = backup{exists: true, joined: maps.Clone(r.model.joined), drained: maps.Clone(r.model.drained)}
	r.backup.cannotUpdate = r.cannotUpdate
	for id, forgotten := range r.forgotten {
		r.backup.joined[id] = r.backup.joined[id] && !forgotten
	}
	return r.BackUp()
}

// restore costs a member its access if it has joined since the backup.
func (r *run) restore(ctx context.Context) error {
	if !r.backup.exists || r.faulty != nil {
		return errImpossible
	}
	r.intend(func() {
		r.window.rewound = true
		r.window.maybeSilent[r.backup.cannotUpdate] = true
		for _, id := range memberIDs {
			r.window.drained[id] = r.window.drained[id] || r.backup.drained[id]
			r.window.undrained[id] = r.window.undrained[id] || !r.backup.drained[id] || !r.backup.joined[id]
			if !r.backup.joined[id] {
				r.forgotten[id], r.window.maybeSilent[id] = true, true
			}
		}
	}, "restore the leader's backup")
	r.faults = slices.DeleteFunc(r.faults, func(f fault) bool { return f.process == r.Leader.APIServer })
	return r.Restore(ctx)
}

func (r *run) rebuild(ctx context.Context) error {
	if r.random.IntN(2) == 0 || r.faulty != nil {
		return errImpossible // It takes long.
	}
	r.intend(func() {
		for _, id := range memberIDs {
			r.forgotten[id], r.window.undrained[id] = true, true
		}
	}, "rebuild the leader with a new CA")
	r.backup.exists = false
	r.faults = slices.DeleteFunc(r.faults, func(f fault) bool {
		return f.cluster == r.Leader && f.process != r.Catalog.Process
	})
	r.stopWatchingLeader()
	defer r.watchLeader(ctx)
	return r.RebuildLeader(ctx)
}

// recover ends every fault, and does what is left to the operator.
func (r *run) recover(ctx context.Context) error {
	for len(r.faults) > 0 {
		if err := r.mend(ctx, 0); err != nil {
			return err
		}
	}
	if err := errors.Join(r.liftRefusals(ctx), r.startRegistries(ctx)); err != nil {
		return err
	}
	for _, id := range memberIDs {
		var err error
		if r.model.joined[id] && r.forgotten[id] {
			err = r.joinNow(ctx, r.Cluster(id))
		} else if r.model.joined[id] {
			err = r.applyDrained(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	if err := r.awaitConfirmations(ctx); err != nil {
		return err
	}
	for _, id := range memberIDs {
		if r.model.joined[id] {
			continue
		}
		r.intend(func() { r.model.drained[id], r.backup.joined[id] = false, false }, "remove the member %s", id)
		if err := r.removeMember(ctx, id); err != nil {
			return err
		}
	}
	return r.finishRotations(ctx)
}

// removeMember does not wait for the member's old tokens to run out of the API server's cache.
func (r *run) removeMember(ctx context.Context, id string) error {
	administrator := r.Leader.Admin()
	administrator.Wait = 0
	return administrator.RemoveMember(ctx, id)
}
