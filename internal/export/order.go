package export

import (
	"cmp"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// writesAtOnce bounds the requests that one Service has under way.
const writesAtOnce = 64

// Write is one write to a shard or to an EndpointSlice.
type Write struct {
	Name          string
	Before, After []discoveryv1.Endpoint
	// EndsTraffic is set if it takes traffic before, and none after.
	EndsTraffic bool
	// Yields is set if its endpoints live, and only give their traffic up to others.
	// It is left out once another write has failed, since that may be the one that was to get the traffic.
	Yields bool
	// Refused is set if it is known to fail. It is not tried, and the endpoints that move to it stay where they are.
	Refused bool
	// Interim is set by WriteInOrder while After still has endpoints that are on their way out.
	Interim bool
}

// ShardWrite returns the Write that makes a shard equal to its slice. Either may be nil.
func ShardWrite(name string, existing *v1alpha1.ResourceExport, slice *discoveryv1.EndpointSlice) Write {
	shard := cmp.Or(cmp.Or(existing, &v1alpha1.ResourceExport{}).Spec.Endpoints, &v1alpha1.Shard{})
	w := Write{Name: name, After: cmp.Or(slice, &discoveryv1.EndpointSlice{}).Endpoints}
	for _, group := range shard.Groups {
		// One that waits for a receipt gets no traffic, so when it moves to another shard, this one need not keep it.
		if group.Unopened == nil {
			w.Before = append(w.Before, DecodeGroup(&group)...)
		}
	}
	// Nobody can tell where a counted endpoint has moved to. So a shard that loses any goes last.
	counted := CountedIn(shard)
	losesCounted := counted.Total > len(w.After) || counted.Ready > CountReady(w.After)
	w.EndsTraffic = losesCounted || CountReady(w.Before) > 0 && CountReady(w.After) == 0
	return w
}

// Outcome is how some writes went, by their names.
type Outcome struct {
	// Done has the resourceVersion that each complete write left.
	Done   map[string]string
	Failed map[string]error
}

// Split returns the Problems, and the first of the other failures.
func (o Outcome) Split() (problems []*problem.Problem, first error) {
	for _, name := range slices.Sorted(maps.Keys(o.Failed)) {
		p, err := problem.Split(o.Failed[name])
		problems, first = append(problems, p), cmp.Or(first, err)
	}
	return problems, first
}

// WriteInOrder makes the writes of one Service, side by side as far as it can.
//
// Only two kinds wait for others. An endpoint that moves is in its new place before it leaves the old, and what stops
// taking traffic goes last. A failure holds up no other write, so it never keeps a dead endpoint.
func WriteInOrder(writes []Write, write func(Write) (resourceVersion string, _ error)) Outcome {
	o := ordering{
		Outcome: Outcome{Done: map[string]string{}, Failed: map[string]error{}},
		write:   write,
		moves:   movesIn(writes),
	}
	var first, losing, ending []Write
	for _, w := range writes {
		switch {
		case w.Refused:
			continue
		case w.EndsTraffic:
			ending = append(ending, w)
		case len(o.moves.from[w.Name]) > 0:
			losing = append(losing, w)
		default:
			first = append(first, w)
			continue
		}
		// One that both gains and loses comes twice, first with all of them, so that two can swap.
		if o.moves.targets.Has(w.Name) {
			first = append(first, keeping(w, o.moves.from[w.Name]))
		}
	}

	o.together(first)
	o.together(o.withStranded(losing))
	o.together(o.withStranded(ending))
	return o.Outcome
}

// ordering is the state of one call of WriteInOrder.
type ordering struct {
	Outcome
	write func(Write) (string, error)
	moves moves
}

// together makes writes side by side. Those to objects that exist start first, since only they can remove something.
func (o ordering) together(writes []Write) {
	slices.SortFunc(writes, func(a, b Write) int { return cmp.Compare(len(b.Before), len(a.Before)) })
	versions, errs := make([]string, len(writes)), make([]error, len(writes))
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for i, w := range writes {
		group.Go(func() error {
			versions[i], errs[i] = o.write(w)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in errs.

	for i, w := range writes {
		switch {
		case errs[i] != nil:
			o.Failed[w.Name] = errs[i]
		case !w.Interim:
			o.Done[w.Name] = versions[i]
		}
	}
}

// withStranded returns the writes that are still to be made, each with the endpoints that could not move out of it.
func (o ordering) withStranded(writes []Write) (next []Write) {
	arrived := func(m move) bool { return !m.refused && o.Failed[m.to] == nil }
	for _, w := range writes {
		if !w.Yields || len(o.Failed) == 0 {
			next = append(next, keeping(w, slices.DeleteFunc(slices.Clone(o.moves.from[w.Name]), arrived)))
		}
	}
	return next
}

// keeping returns w with some endpoints that leave it still there, as far as they fit.
func keeping(w Write, leaving []move) Write {
	w.After = slices.Clone(w.After)
	sameAddress := func(a, b move) bool { return a.endpoint.Addresses[0] == b.endpoint.Addresses[0] }
	for _, m := range slices.CompactFunc(slices.Clone(leaving), sameAddress) {
		if len(w.After) < v1alpha1.MaxEndpoints {
			w.After = append(w.After, m.endpoint)
		}
		w.Interim = true
	}
	return w
}

// move is an endpoint that goes from one write's object to another's.
type move struct {
	to      string
	refused bool
	// endpoint has its new conditions, so that it is not kept ready in its old place after it has failed.
	endpoint discoveryv1.Endpoint
}

type moves struct {
	// from has the moves out of each write, by its name.
	from map[string][]move
	// targets are the writes that some endpoint moves to.
	targets sets.Set[string]
}

func movesIn(writes []Write) moves {
	all := moves{from: map[string][]move{}, targets: sets.New[string]()}
	if len(writes) < 2 {
		return all
	}
	arriving := map[string][]move{} // An address is in several slices if its ports are ready one by one.
	for _, w := range writes {
		for _, e := range onlyIn(w.After, w.Before) {
			arriving[e.Addresses[0]] = append(arriving[e.Addresses[0]], move{w.Name, w.Refused, e})
		}
	}
	for _, w := range writes {
		for _, e := range onlyIn(w.Before, w.After) {
			for _, m := range arriving[e.Addresses[0]] {
				all.from[w.Name] = append(all.from[w.Name], m)
				all.targets.Insert(m.to)
			}
		}
	}
	return all
}

// onlyIn returns the endpoints whose address others lacks.
func onlyIn(endpoints, others []discoveryv1.Endpoint) []discoveryv1.Endpoint {
	addresses := make(sets.Set[string], len(others))
	for i := range others {
		addresses.Insert(others[i].Addresses[0])
	}
	return slices.DeleteFunc(slices.Clone(endpoints), func(e discoveryv1.Endpoint) bool {
		return addresses.Has(e.Addresses[0])
	})
}
