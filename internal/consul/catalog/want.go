package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// Service is all that is known of one Service, with the verdicts on its exports.
type Service struct {
	Key types.NamespacedName
	// Proposal may be nil.
	Proposal *v1alpha1.ResourceImport
	// Offers has each cluster that Proposal lists, or that has an instance.
	Offers map[string]serviceimport.Offer
	// Shards are by the name of their export.
	Shards map[string]*Shard

	// whole is set if Proposal may change what stands.
	whole bool
	// profile is nil if the Service is not synced, and former if it has no instance.
	profile, former *profile
}

// Wish is what the catalog should hold.
type Wish struct {
	*Catalog
	Problems []*problem.Problem
	// Held counts the Services of which something stays as it is, until an owner has spoken.
	Held int
}

// Want returns the Wish of a set. A member of which belief knows nothing must have the verdict Drop.
func Want(set string, belief *v1alpha1.ClusterSetStatus, services []*Service) Wish {
	w := Wish{Catalog: New(set)}
	w.AddMembers(belief)
	for _, s := range services {
		w.Problems = append(w.Problems, s.chooseProfile()...)
	}
	w.Problems = append(w.Problems, shareNames(services)...)
	for _, s := range services {
		if s.profile == nil {
			continue
		}
		batches := s.batches(set)
		diagnose(belief, batches)
		for _, b := range batches {
			for _, instance := range b.instances {
				// An endpoint that moves is in two shards for a moment. The healthier counts, and then the first.
				if twin := w.node(b.Cluster).Instances[instance.ID]; twin == nil || phase[instance.Check.Status] < phase[twin.Check.Status] {
					w.Add(instance)
				}
			}
		}
		if len(batches) > 0 && (!s.whole || batches[len(batches)-1].Verdict == withdrawal.Retain) {
			w.Held++
		}
	}
	return w
}

// chooseProfile keeps the one that stands while a contributor is held, or an annotation is mistyped. Endpoints go on under it.
func (s *Service) chooseProfile() []*problem.Problem {
	var newest *Instance
	known := map[string]bool{}
	for _, shard := range s.Shards {
		for _, instance := range shard.Standing {
			if known[shard.Cluster] = true; newest == nil || cmp.Or(cmp.Compare(instance.ModifyIndex, newest.ModifyIndex), cmp.Compare(instance.ID, newest.ID)) > 0 {
				newest = instance
			}
		}
	}
	if newest != nil {
		s.former = recorded(newest)
	}
	if s.profile = s.former; s.Proposal == nil {
		return nil
	}
	s.whole = serviceimport.Whole(&s.Proposal.Spec, maps.Keys(known), s.Offers)
	read := annotations{ResourceImportSpec: &s.Proposal.Spec}
	if proposed, ok := read.profile(); ok && (s.whole || s.former == nil) {
		s.profile = proposed
	}
	return read.problems
}

// shareNames leaves a Consul name to the Service that has it, or else to the oldest. Others may share it only if all chose it.
func shareNames(services []*Service) (problems []*problem.Problem) {
	synced := slices.DeleteFunc(slices.Clone(services), func(s *Service) bool { return s.profile == nil })
	slices.SortFunc(synced, func(a, b *Service) int {
		return cmp.Or(a.claimed().Compare(b.claimed()), cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	type holder struct {
		service types.NamespacedName
		named   bool
	}
	holders := make(map[string]holder, len(synced))
	claim := func(s *Service, p *profile) holder {
		name := strings.ToLower(p.name)
		if _, held := holders[name]; !held {
			holders[name] = holder{s.Key, p.named}
		}
		return holders[name]
	}
	// One that is leaving a name keeps it until it has left: it may be refused the next.
	for _, s := range synced {
		if s.incumbent() {
			claim(s, s.profile)
		} else if s.former != nil {
			claim(s, s.former)
		}
	}
	for _, s := range synced {
		if h := claim(s, s.profile); h.service != s.Key && (!h.named || !s.profile.named) {
			problems = append(problems, problem.New(v1alpha1.ReasonNameTaken,
				"Service %s cannot have the Consul name %s, which is that of %s: give it another with %s or, to share it, give it to both", s.Key, s.profile.name, h.service, AnnotationName))
			if !s.incumbent() {
				s.profile = s.former
			}
		}
	}
	return problems
}

func (s *Service) incumbent() bool {
	return s.former != nil && strings.EqualFold(s.former.name, s.profile.name)
}

func (s *Service) claimed() time.Time {
	if s.incumbent() {
		return time.Time{}
	}
	return s.Proposal.CreationTimestamp.Time
}

// batches returns the shards that have instances, those in use before the held.
func (s *Service) batches(set string) []batch {
	var used, held []batch
	for _, name := range slices.Sorted(maps.Keys(s.Shards)) {
		switch b := (batch{Shard: s.Shards[name]}); b.Verdict {
		case withdrawal.Use:
			b.instances = s.instances(set, b.Shard)
			used = append(used, b)
		case withdrawal.Retain:
			for _, standing := range b.Standing {
				b.instances = append(b.instances, new(*standing))
			}
			held = append(held, b)
		}
	}
	return slices.DeleteFunc(append(used, held...), func(b batch) bool { return len(b.instances) == 0 })
}
