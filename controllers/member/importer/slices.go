package importer

import (
	"cmp"
	"context"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
)

// closedFor is how long a slice without ports keeps its label. Proxies
// merge the updates that come close together, and must not miss that one.
const closedFor = time.Second

// slicesOutcome is how the writes to a Service's slices went.
type slicesOutcome struct {
	// Slices is the last plan.
	plan.Slices
	// problems say why some slices cannot be written.
	problems []*problem.Problem
}

// writeSlices plans and writes the slices of a Service. If one turns out not to
// be writable it plans again without it, since that slice can take no traffic.
func (s *services) writeSlices(ctx context.Context, f *facts, p plan.Plan) (outcome slicesOutcome, failure error) {
	inputs := p.Inputs()
	unwritable := sets.New[string]()
	for {
		slots, err := s.readSlots(ctx, f, p, unwritable)
		if err != nil {
			return outcome, cmp.Or(failure, err)
		}
		outcome.Slices = p.Slices(slots, s.memo.Recall(f.key, inputs))
		written := s.writePlanned(ctx, f, outcome.Slices)
		p.NoteWritten(outcome.Slices, written)
		s.memo.Keep(f.key, inputs, outcome.Settled)
		s.retained.set(f.key, outcome.Retained)

		if len(written.Failed) == 0 {
			return outcome, failure
		}
		problems, err := written.Split()
		outcome.problems, failure = append(outcome.problems, problems...), cmp.Or(failure, err)
		unwritable = unwritable.Union(sets.KeySet(written.Failed))
	}
}

// readSlots returns the Service's slots, each with our own last write to it even if the cache is behind.
func (s *services) readSlots(
	ctx context.Context, f *facts, p plan.Plan, unwritable sets.Set[string],
) (slots map[string]*plan.Slot, err error) {
	w := writer[discoveryv1.EndpointSlice](s.Link, f.key)
	slots = p.Slots(s.slices.Get(f.key.String()))
	for name, slot := range slots {
		slot.Unwritable = unwritable.Has(name)
		_, slot.JustClosed = s.justClosed.Get(slot.Key)
		slot.Existing, err = w.Fresh(ctx, slot.Key, slot.Existing)
		if err != nil {
			return nil, err
		}
	}
	return slots, nil
}

func (s *services) writePlanned(ctx context.Context, f *facts, planned plan.Slices) export.Outcome {
	w := writer[discoveryv1.EndpointSlice](s.Link, f.key)
	outcome := export.WriteInOrder(planned.Writes, func(write export.Write) (string, error) {
		slice := planned.ByName[write.Name]
		written, err := w.Converge(ctx, slice.Key, func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
			return slice.Apply(write, current)
		})
		return kube.Version(written), err
	})

	for name := range outcome.Done {
		slice := planned.ByName[name]
		if slice.Closes() && slice.WasAttached() {
			s.justClosed.Set(slice.Key, true, closedFor)
		}
		if slice.Propagates() {
			s.lag.observe(slice.Shard)
		}
	}
	return outcome
}
