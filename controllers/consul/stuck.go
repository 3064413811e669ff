package consul

import (
	"time"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/problem"
)

// stuckAfter is time enough to read the catalog again, and to try twice more.
const stuckAfter = 2 * retry

// staleChanges has since when Consul has refused each change as out of date. One such
// refusal is a race that the next read ends. If it lasts, something else is wrong.
type staleChanges map[string]time.Time

// update takes in the refusals of one round, and returns a Problem for each that has lasted.
func (s *staleChanges) update(stale []catalog.Change, now time.Time) (problems []*problem.Problem) {
	next := staleChanges{}
	for _, change := range stale {
		since, known := (*s)[change.String()]
		if !known {
			since = now
		}
		next[change.String()] = since
		if now.Sub(since) >= stuckAfter {
			problems = append(problems, problem.New(v1alpha1.ReasonRejected,
				"Consul keeps refusing to %s, as out of date: "+
					"see that nothing else writes that entry, and that the ACL token may read it", change))
		}
	}
	*s = next
	return problems
}
