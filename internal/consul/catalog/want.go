package catalog

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
)

// Wish is what the catalog should hold.
type Wish struct {
	*Catalog
	Problems []*problem.Problem
	// Retained counts the Services of which something stays as it is, until an owner has confirmed its exports.
	Retained int
	// NewNames is set if a Service gets its first instance, under a name that no user chose.
	// The Wish then holds only if Want was told of the others' names.
	NewNames bool
	// AsksForNames is set if a Service wants a name that it has no instance under.
	// The Wish then holds only if Want was given every Service.
	AsksForNames bool
}

// Want returns the Wish of a set. A member that status does not list must have the verdict Drop.
// others are the names of others' services, in lower case.
func Want(
	set string, status *v1alpha1.ClusterSetStatus, ranges *network.Ranges, services []*Service, others sets.Set[string],
) Wish {
	w := Wish{Catalog: New(set)}
	w.AddMembers(status)
	for _, s := range services {
		w.Problems = append(w.Problems, s.chooseProfile()...)
		w.AsksForNames = w.AsksForNames || s.profile != nil && !s.keepsName()
	}
	w.Problems = slices.Concat(w.Problems, avoidNames(services, others), shareNames(services))
	for _, s := range services {
		if s.profile == nil {
			continue
		}
		foreign := newForeign(ranges)
		batches := s.batches(set, foreign)
		w.Problems = append(w.Problems, foreign.problems(s)...)
		w.Problems = append(w.Problems, s.withoutAddresses()...)
		w.Problems = append(w.Problems, s.mistypedSyncs()...)
		w.NewNames = w.NewNames || len(batches) > 0 && s.wantsNewName()
		setChecks(status, batches)
		for _, b := range batches {
			w.addHealthiest(b.instances)
		}
		if len(batches) > 0 && (!s.complete || batches[len(batches)-1].Verdict == withdrawal.Retain) {
			w.Retained++
		}
	}
	return w
}

// addHealthiest adds instances. An endpoint that moves is in two shards for a moment:
// the healthier of the two counts, and then the first.
func (w Wish) addHealthiest(instances []*Instance) {
	for _, instance := range instances {
		twin := w.node(instance.Cluster()).Instances[instance.Key()]
		if twin == nil || phase[instance.Check.Status] < phase[twin.Check.Status] {
			w.Add(instance)
		}
	}
}

// chooseProfile keeps the one that is in the catalog while a contributor is retained, or an annotation is mistyped.
// Endpoints go on changing under it.
func (s *Service) chooseProfile() []*problem.Problem {
	s.profile = s.former
	if s.Proposal == nil {
		return nil
	}
	read := annotations{ResourceImportSpec: &s.Proposal.Spec}
	if proposed, ok := read.profile(); ok && (s.complete || s.former == nil) {
		s.profile = proposed
	}
	return read.problems
}

// batches returns the shards that have instances, those in use before the retained.
func (s *Service) batches(set string, foreign foreign) []batch {
	var used, retained []batch
	for _, name := range slices.Sorted(maps.Keys(s.Shards)) {
		if s.keepsOut(s.Shards[name].Cluster) {
			continue
		}
		switch b := (batch{Shard: s.Shards[name]}); b.Verdict {
		case withdrawal.Use:
			used = append(used, batch{b.Shard, foreign.drop(s.instances(set, b.Shard))})
		case withdrawal.Retain:
			for _, existing := range b.Existing {
				b.instances = append(b.instances, new(*existing))
			}
			retained = append(retained, b)
		}
	}
	return slices.DeleteFunc(append(used, retained...), func(b batch) bool { return len(b.instances) == 0 })
}
