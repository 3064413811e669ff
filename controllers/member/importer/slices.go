package importer

import (
	"context"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/controllers/member/importer/plan"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/problem"
)

// slicesOutcome is how the writes to a Service's slices went.
type slicesOutcome struct {
	staying int
	// problems say why some slices cannot be written.
	problems []*problem.Problem
}

// writeSlices plans and writes the slices of a Service. If one turns out not to
// be writable it plans again without it, since that slice can take no traffic.
func (s *services) writeSlices(ctx context.Context, f *facts, p plan.Plan) (outcome slicesOutcome, _ error) {
	inputs := p.Inputs()
	unwritable := sets.New[string]()
	for {
		slots, err := s.readSlots(ctx, f, unwritable)
		if err != nil {
			return outcome, err
		}
		planned := p.Slices(slots, s.memo.Recall(f.key, inputs))
		problems, err := s.writePlanned(ctx, f, planned, unwritable)

		s.memo.Keep(f.key, inputs, planned.Settled)
		s.retained.set(f.key, planned.Retained)
		outcome = slicesOutcome{staying: planned.Staying, problems: append(outcome.problems, problems...)}
		if err != nil || len(problems) == 0 {
			return outcome, err
		}
	}
}

// readSlots returns the Service's slots, each with our own last write to it even if the cache is behind.
func (s *services) readSlots(
	ctx context.Context, f *facts, unwritable sets.Set[string],
) (slots map[string]*plan.Slot, err error) {
	w := writer[discoveryv1.EndpointSlice](s.Link, f.key)
	slots = f.Slots(s.slices.Get(f.key.String()))
	for name, slot := range slots {
		slot.Unwritable = unwritable.Has(name)
		slot.Existing, err = w.Fresh(ctx, slot.Key, slot.Existing)
		if err != nil {
			return nil, err
		}
	}
	return slots, nil
}

// writePlanned makes the writes. It adds each slice to planned.Settled or to unwritable, as it turns out.
func (s *services) writePlanned(
	ctx context.Context, f *facts, planned plan.Slices, unwritable sets.Set[string],
) ([]*problem.Problem, error) {
	w := writer[discoveryv1.EndpointSlice](s.Link, f.key)
	var refused, postponed bool
	return converge.InOrder(planned.Writes, func(write export.Write) error {
		// The refused slice may be the one that was to get this traffic. The next plan will tell.
		postponed = postponed || refused && write.EndsTraffic
		if postponed {
			return nil
		}
		slice := planned.ByName[write.Name]
		written, err := w.Converge(ctx, slice.Key, func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
			return slice.Apply(write, current)
		})
		switch {
		case err != nil:
			refused = true
			unwritable.Insert(write.Name)
		case written == nil:
			s.unconfirmed.Forget(slice.Key)
		case slice.Verdict == withdrawal.Use && !write.Interim:
			planned.Settled[write.Name] = slice.Versions(written)
			if slice.Propagates() {
				observeLag(slice.Shard)
			}
		}
		return err
	})
}
