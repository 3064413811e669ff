package importer

import (
	"sync"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

// hearsay has the keys of the slices that were written from what may be a restored backup, until their owner vouches. The
// View knows that much, but ends with its connection, and an outage must not turn old news into proof.
type hearsay = sync.Map

// unproven reports whether a slot may take traffic from no other.
func (svc *service) unproven(name string, s *slot) bool {
	key := svc.sliceKey(name)
	if s.shard == nil {
		_, doubted := svc.hearsay.Load(key)
		return doubted
	}
	unproven := svc.Leader.Unproven(s.shard, svc.call)
	if !unproven {
		svc.hearsay.Delete(key)
	} else if kube.OrNew(s.standing).Annotations[v1alpha1.AnnotationSource] != s.marks.Source {
		svc.hearsay.Store(key, true)
	}
	return unproven
}
