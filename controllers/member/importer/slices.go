package importer

import (
	"context"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/serviceimport"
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

	verdict withdrawal.Verdict
	// blocked is set once the slice has turned out not to be writable.
	blocked bool
	marks   serviceimport.SliceMeta
	// content is the source's for Use, and what stands for Keep.
	content serviceimport.SliceContent
}

func (s *slot) versions() export.Versions {
	return export.Versions{Source: kube.Version(s.own) + kube.Version(s.shard), Copy: kube.Version(s.standing)}
}

// applySlices returns how many slices stay.
func (svc *service) applySlices(ctx context.Context, memo *export.Memo[premises]) (staying int, err error) {
	given, slots := svc.premises(), svc.slots()
	known, settled := memo.Recall(svc.key, given), make(export.Settled, len(slots))
	defer memo.Keep(svc.key, given, settled)

	contributors := svc.agreed.Contributors()
	for name, s := range slots {
		if s.standing, err = svc.writers.slices.Fresh(ctx, svc.sliceKey(name), s.standing); err != nil {
			return 0, err
		}
		s.marks.Source = kube.OrNew(s.standing).Annotations[v1alpha1.AnnotationSource]
		if was, ok := known[name]; ok && was == s.versions() && svc.offers[s.marks.ClusterID].Verdict != withdrawal.Drop {
			settled[name], s.content = was, serviceimport.ContentOf(s.standing)
		} else {
			svc.judgeSlot(s, contributors[s.marks.ClusterID])
		}
		if s.verdict != withdrawal.Use && s.standing == nil {
			delete(slots, name)
		} else if s.verdict != withdrawal.Drop {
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
func (svc *service) write(ctx context.Context, slots map[string]*slot, settled export.Settled) (again bool, err error) {
	if svc.agreed != nil {
		svc.route(slots)
	}
	for _, change := range export.OrderWrites(changes(slots)) {
		if again && change.EndsTraffic {
			break
		}
		s := slots[change.Name]
		news := s.standing != nil && s.standing.Annotations[v1alpha1.AnnotationSource] != s.marks.Source
		s.standing, err = svc.writers.slices.Converge(ctx, svc.sliceKey(change.Name), s.decide(change.After))
		// After a failed write, a later one could remove an endpoint that has not arrived in its new slice.
		if err := svc.note(err); err != nil {
			return false, err
		}
		if s.blocked = err != nil; s.verdict == withdrawal.Use && !s.blocked && !change.Interim {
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
		s := &slot{standing: slice, marks: serviceimport.MetaOf(slice)}
		slots[slice.Name], byShard[s.marks.Shard] = s, slice.Name
	}
	of := func(clusterID, shard string) *slot {
		name, ok := byShard[shard]
		if !ok {
			name = names.ImportedSlice(svc.key.Name, clusterID, shard)
		}
		s := kube.OrNew(slots[name])
		slots[name], s.marks.Service, s.marks.ClusterID, s.marks.Shard = s, svc.key.Name, clusterID, shard
		return s
	}
	for shard, slice := range svc.origin.Slices {
		of(svc.Set.Spec.ClusterID, shard).own = slice
	}
	for _, exp := range svc.exports {
		if id := exp.Spec.ClusterID; exp.Spec.Kind == v1alpha1.KindEndpoints && id != svc.Set.Spec.ClusterID && export.WellNamed(exp) {
			of(id, exp.Name).shard = exp
		}
	}
	return slots
}

// judgeSlot sets the verdict and the content. from is nil unless the cluster is in the Agreement.
func (svc *service) judgeSlot(s *slot, from *v1alpha1.Contributor) {
	switch id := s.marks.ClusterID; {
	case !svc.wanted || svc.offers[id].Verdict == withdrawal.Drop || id == svc.Set.Spec.ClusterID && s.own == nil:
		s.verdict = withdrawal.Drop
	case s.own != nil && from == nil:
		s.verdict = withdrawal.Retain
	case s.own != nil:
		s.verdict, s.content = withdrawal.Use, svc.agreed.Local(from, s.own, s.standing)
	default:
		s.verdict = svc.Leader.JudgeShard(id, s.marks.Shard, withdrawal.Facts{Export: s.shard, Listed: from != nil, Regresses: withdrawal.Regresses(s.shard, s.marks.Source)}, svc.call)
		if s.verdict == withdrawal.Use {
			s.marks.Source = withdrawal.SourceVersion(s.shard)
			s.content = svc.agreed.Remote(from, s.shard.Spec.Endpoints, network.AddressSet(svc.Set.Status.PodCIDRs, svc.Set.Status.ServiceCIDRs), s.standing)
		}
	}
	if s.verdict == withdrawal.Retain && s.standing != nil {
		s.content = serviceimport.ContentOf(s.standing)
		svc.held++
	}
}

// changes returns the slots that may need a write.
func changes(slots map[string]*slot) (all []export.Write) {
	for name, s := range slots {
		standing := kube.OrNew(s.standing)
		if was := serviceimport.MetaOf(standing); !s.blocked && (s.verdict != withdrawal.Retain || was != s.marks) {
			all = append(all, export.Write{
				Name: name, Before: standing.Endpoints, After: s.content.Endpoints,
				EndsTraffic: was.Named && !s.marks.Named ||
					was.Routed && (!s.marks.Routed || serviceimport.ContentOf(standing).Serves(was.Headless) && !s.content.Serves(was.Headless)),
			})
		}
	}
	return all
}

func (s *slot) decide(endpoints []discoveryv1.Endpoint) converge.Decide[discoveryv1.EndpointSlice] {
	return func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
		if s.verdict == withdrawal.Drop || s.verdict == withdrawal.Retain && current == nil {
			return nil
		}
		wanted := kube.OrNew(current)
		if s.marks.Put(wanted); s.verdict == withdrawal.Use {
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
