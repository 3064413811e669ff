package export

import (
	"encoding/json"
	"fmt"
	"sync"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

const mebibyte = 1 << 20

// Usage is what one member keeps on the leader, withdrawn exports included.
type Usage struct {
	Exports int64
	Bytes   int64
}

// Fraction returns how much of a member's quota is used, by the limit that is nearer.
func (u Usage) Fraction(member *v1alpha1.MemberCluster) float64 {
	quota := member.Spec.Quota.OrDefault()
	return max(float64(u.Exports)/float64(quota.Exports), float64(u.Bytes)/float64(quota.Mebibytes*mebibyte))
}

// Check says why a member may create no more exports, or returns nil. The message
// has the limit and not the usage, which would make each change of an export a write.
func (u Usage) Check(member *v1alpha1.MemberCluster) *problem.Problem {
	var limit, field string
	switch quota := member.Spec.Quota.OrDefault(); {
	case u.Exports >= quota.Exports:
		limit, field = fmt.Sprint(quota.Exports, " ResourceExports"), "exports"
	case u.Bytes >= quota.Mebibytes*mebibyte:
		limit, field = fmt.Sprint(quota.Mebibytes, " MiB"), "mebibytes"
	default:
		return nil
	}
	return problem.New(v1alpha1.ReasonQuotaReached,
		"%s has reached its quota of %s, so its new exports wait: "+
			"export less, or raise spec.quota.%s of the MemberCluster %[1]s, on the leader",
		member.Name, limit, field)
}

// Meter measures the exports of a cache. The zero value is ready, and safe for concurrent use.
type Meter struct {
	mu sync.Mutex
	// sizes spares encoding an export twice. A cache never changes an object: each version is a new one.
	sizes map[*v1alpha1.ResourceExport]int64
}

// Measure returns each member's usage, by cluster ID.
func (m *Meter) Measure(exports []*v1alpha1.ResourceExport) map[string]Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	sizes := make(map[*v1alpha1.ResourceExport]int64, len(exports))
	usages := map[string]Usage{}
	for _, export := range exports {
		size, known := m.sizes[export]
		if !known {
			size = encodedSize(export)
		}
		sizes[export] = size

		usage := usages[export.Spec.ClusterID]
		usage.Exports++
		usage.Bytes += size
		usages[export.Spec.ClusterID] = usage
	}
	m.sizes = sizes
	return usages
}

func encodedSize(export *v1alpha1.ResourceExport) int64 {
	encoded, _ := json.Marshal(export) // It was decoded from JSON.
	return int64(len(encoded))
}
