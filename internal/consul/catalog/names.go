package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// nameOwner is the Service that has a Consul name.
type nameOwner struct {
	service types.NamespacedName
	// named is set if a user chose the name.
	named bool
}

// nameOwners are by the name in lower case.
type nameOwners map[string]*nameOwner

// claim gives a Service the name in a profile, if that is free. It returns who has the name then.
func (o nameOwners) claim(s *Service, p *profile) *nameOwner {
	name := strings.ToLower(p.name)
	o[name] = cmp.Or(o[name], &nameOwner{s.Key, p.named})
	return o[name]
}

// avoidNames keeps a Service out of a name that someone else's service has, unless a user chose that name.
// Otherwise their clients would get its Pods.
func avoidNames(services []*Service, others sets.Set[string]) (problems []*problem.Problem) {
	for _, s := range services {
		if s.profile != nil && s.wantsNewName() && others.Has(strings.ToLower(s.profile.name)) {
			problems = append(problems, problem.New(v1alpha1.ReasonNameTaken,
				"Service %s cannot have the Consul name %s, which someone else has registered: "+
					"give it another with %s or, to share it, give it that one",
				s.Key, s.profile.name, AnnotationName))
			s.profile = s.former
		}
	}
	return problems
}

func (s *Service) wantsNewName() bool { return !s.profile.named && !s.keepsName() }

// OthersNames returns those of the catalog's service names under which the set has no instance, in lower case.
func (c *Catalog) OthersNames(all []string) sets.Set[string] {
	others := sets.New[string]()
	for _, name := range all {
		others.Insert(strings.ToLower(name))
	}
	for _, instance := range c.Own() {
		others.Delete(strings.ToLower(instance.Name))
	}
	return others
}

// shareNames leaves a Consul name to the Service that has it, or else to the oldest.
// Others may share it only if all chose it.
func shareNames(services []*Service) (problems []*problem.Problem) {
	synced := slices.DeleteFunc(slices.Clone(services), func(s *Service) bool { return s.profile == nil })
	slices.SortFunc(synced, func(a, b *Service) int {
		return cmp.Or(
			a.claimedAt().Compare(b.claimedAt()),
			cmp.Compare(a.Key.Namespace, b.Key.Namespace),
			cmp.Compare(a.Key.Name, b.Key.Name),
		)
	})
	owners := make(nameOwners, len(synced))
	// One that is leaving a name keeps it until it has left: it may be refused the next.
	for _, s := range synced {
		if s.keepsName() {
			owners.claim(s, s.profile)
		} else if s.former != nil {
			owners.claim(s, s.former)
		}
	}
	for _, s := range synced {
		if owner := owners.claim(s, s.profile); owner.service != s.Key && (!owner.named || !s.profile.named) {
			problems = append(problems, problem.New(v1alpha1.ReasonNameTaken,
				"Service %s cannot have the Consul name %s, which is that of %s: "+
					"give it another with %s or, to share it, give it to both",
				s.Key, s.profile.name, owner.service, AnnotationName))
			if !s.keepsName() {
				s.profile = s.former
			}
		}
	}
	return problems
}

// keepsName reports whether the Service is in the catalog under the name that it wants.
func (s *Service) keepsName() bool {
	return s.former != nil && strings.EqualFold(s.former.name, s.profile.name)
}

// claimedAt ranks a Service that has its name already before all others.
func (s *Service) claimedAt() time.Time {
	if s.keepsName() {
		return time.Time{}
	}
	return s.Proposal.CreationTimestamp.Time
}
