package importer

import (
	"context"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/cidrs"
	"atoll.dev/atoll/internal/converge"
	"atoll.dev/atoll/internal/exports"
	"atoll.dev/atoll/internal/hold"
	"atoll.dev/atoll/internal/imports"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/shards"
)

// premises are all that a slice's content depends on, besides its source.
type premises struct {
	view             uint64
	agreement, cidrs string
}

// slot is the place of one imported EndpointSlice.
type slot struct {
	standing *discoveryv1.EndpointSlice
	// At most one of own and shard is set. It is the source.
	own   *discoveryv1.EndpointSlice
	shard *v1alpha1.ResourceExport

	verdict hold.Verdict
	// blocked is set once the slice has turned out not to be writable.
	blocked bool
	marks   imports.Marks
	// content is the source's for Use, and what stands for Keep.
	content imports.Content
}

func (s *slot) versions() shards.Versions {
	return shards.Versions{Source: converge.Version(s.own) + converge.Version(s.shard), Copy: converge.Version(s.standing)}
}

// applySlices returns how many slices stay.
func (svc *service) applySlices(ctx context.Context, memo *shards.Memo[premises]) (staying int, err error) {
	given, slots := svc.premises(), svc.slots()
	known, settled := memo.Recall(svc.key, given), make(shards.Settled, len(slots))
	defer memo.Keep(svc.key, given, settled)

	contributors := svc.agreed.Contributors()
	for name, s := range slots {
		if s.standing, err = svc.writers.slices.Fresh(ctx, svc.sliceKey(name), s.standing); err != nil {
			return 0, err
		}
		s.marks.Source = converge.OrNew(s.standing).Annotations[v1alpha1.AnnotationSource]
		if was, ok := known[name]; ok && was == s.versions() && svc.offers[s.marks.ClusterID].Verdict != hold.Drop {
			settled[name], s.content = was, imports.ContentOf(s.standing)
		} else {
			svc.judgeSlot(s, contributors[s.marks.ClusterID])
		}
		if s.verdict != hold.Use && s.standing == nil {
			delete(slots, name)
		} else if s.verdict != hold.Drop {
			staying++
		}
	}
	for again := true; again && err == nil; {
		again, err = svc.write(ctx, slots, settled)
	}
	return staying, err
}

// write routes and writes the slots. It stops short of taking traffic away, and
// asks to be run again, if a slice that was to get that traffic cannot be written.
func (svc *service) write(ctx context.Context, slots map[string]*slot, settled shards.Settled) (again bool, err error) {
	if svc.agreed != nil {
		svc.route(slots)
	}
	for _, change := range shards.Order(changes(slots)) {
		if again && change.Darkens {
			break
		}
		s := slots[change.Name]
		news := s.standing != nil && s.standing.Annotations[v1alpha1.AnnotationSource] != s.marks.Source
		s.standing, err = svc.writers.slices.Converge(ctx, svc.sliceKey(change.Name), s.decide(change.After))
		// After a failed write, a later one could remove an endpoint that has not arrived in its new slice.
		if err := svc.note(err); err != nil {
			return false, err
		}
		if s.blocked = err != nil; s.verdict == hold.Use && !s.blocked && !change.Bridge {
			settled[change.Name] = s.versions()
		}
		if s.standing == nil {
			svc.hearsay.Delete(svc.sliceKey(change.Name))
		}
		if news && !s.blocked {
			observeLag(s.shard)
		}
		again = again || s.blocked
	}
	return again, nil
}

// slots returns, by name, every slice that stands or has a source.
func (svc *service) slots() map[string]*slot {
	slots := make(map[string]*slot, len(svc.slices))
	byShard := make(map[string]string, len(svc.slices)) // It saves hashing each name again.
	for _, slice := range svc.slices {
		s := &slot{standing: slice, marks: imports.MarksOf(slice)}
		slots[slice.Name], byShard[s.marks.Shard] = s, slice.Name
	}
	of := func(clusterID, shard string) *slot {
		name, ok := byShard[shard]
		if !ok {
			name = names.ImportedSlice(svc.key.Name, clusterID, shard)
		}
		s := converge.OrNew(slots[name])
		slots[name], s.marks.Service, s.marks.ClusterID, s.marks.Shard = s, svc.key.Name, clusterID, shard
		return s
	}
	for shard, slice := range svc.origin.Slices {
		of(svc.Set.Spec.ClusterID, shard).own = slice
	}
	for _, export := range svc.exports {
		if id := export.Spec.ClusterID; export.Spec.Kind == v1alpha1.KindEndpoints && id != svc.Set.Spec.ClusterID && exports.WellNamed(export) {
			of(id, export.Name).shard = export
		}
	}
	return slots
}

// judgeSlot sets the verdict and the content. from is nil unless the cluster is in the Agreement.
func (svc *service) judgeSlot(s *slot, from *v1alpha1.Contributor) {
	switch id := s.marks.ClusterID; {
	case !svc.wanted || svc.offers[id].Verdict == hold.Drop || id == svc.Set.Spec.ClusterID && s.own == nil:
		s.verdict = hold.Drop
	case s.own != nil && from == nil:
		s.verdict = hold.Keep
	case s.own != nil:
		s.verdict, s.content = hold.Use, svc.agreed.Local(from, s.own, s.standing)
	default:
		s.verdict = svc.Leader.JudgeShard(id, s.marks.Shard, hold.Case{Export: s.shard, Listed: from != nil, Regresses: hold.Regresses(s.shard, s.marks.Source)}, svc.call)
		if s.verdict == hold.Use {
			s.marks.Source = hold.Source(s.shard)
			s.content = svc.agreed.Remote(from, s.shard.Spec.Endpoints, cidrs.Set(svc.Set.Status.PodCIDRs, svc.Set.Status.ServiceCIDRs), s.standing)
		}
	}
	if s.verdict == hold.Keep && s.standing != nil {
		s.content = imports.ContentOf(s.standing)
		svc.held++
	}
}

// changes returns the slots that may need a write.
func changes(slots map[string]*slot) (all []shards.Change) {
	for name, s := range slots {
		standing := converge.OrNew(s.standing)
		if was := imports.MarksOf(standing); !s.blocked && (s.verdict != hold.Keep || was != s.marks) {
			all = append(all, shards.Change{
				Name: name, Before: standing.Endpoints, After: s.content.Endpoints,
				Darkens: was.Named && !s.marks.Named ||
					was.Routed && (!s.marks.Routed || imports.ContentOf(standing).Serves(was.Headless) && !s.content.Serves(was.Headless)),
			})
		}
	}
	return all
}

func (s *slot) decide(endpoints []discoveryv1.Endpoint) converge.Decide[discoveryv1.EndpointSlice] {
	return func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
		if s.verdict == hold.Drop || s.verdict == hold.Keep && current == nil {
			return nil
		}
		wanted := converge.OrNew(current)
		if s.marks.Put(wanted); s.verdict == hold.Use {
			content := s.content
			content.Endpoints = endpoints
			content.Fill(wanted)
		}
		return wanted
	}
}

func (svc *service) premises() (p premises) {
	if svc.Leader != nil {
		p.view = svc.Leader.Serial
	}
	if svc.agreed != nil {
		p.agreement = svc.agreed.String()
		p.cidrs = strings.Join(svc.Set.Status.PodCIDRs, ",") + "," + strings.Join(svc.Set.Status.ServiceCIDRs, ",")
	}
	return p
}

func (svc *service) sliceKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: svc.key.Namespace, Name: name}
}
