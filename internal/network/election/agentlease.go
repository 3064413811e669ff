package election

import (
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

const (
	// RenewInterval is the time between two beats.
	RenewInterval = 500 * time.Millisecond
	// missedRenewalsLimit is how many beats of another agent make one silent.
	missedRenewalsLimit = 5
	// term is about as long, and is what a Lease says of itself.
	term = 3 * time.Second
	// memory is how long a beat counts against others. Once all agents are gone, the Nodes' own readiness decides.
	memory = 2 * time.Minute
	// RestartGrace is how long an agent may take to restart, if the kernel carries its traffic meanwhile.
	RestartGrace = 30 * time.Second
)

// AgentReport is what an agent says.
type AgentReport struct {
	Node      string
	PublicKey string
	// Resigned asks for another Node to be the gateway.
	Resigned bool
	// Pausing says that the next beat will be late.
	Pausing bool
	// RoundTrips are by cluster ID. They ride on the Lease, which is written anyway.
	RoundTrips map[string]time.Duration
}

// Write puts b into lease.
func (b AgentReport) Write(lease *coordinationv1.Lease, now time.Time) {
	duration, holder := term, &b.Node
	if b.Pausing {
		duration += RestartGrace
	}
	if b.Resigned {
		holder = nil
	}
	lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: holder, LeaseDurationSeconds: new(int32(duration / time.Second)), RenewTime: &metav1.MicroTime{Time: now}}
	var trips []string
	for _, id := range slices.Sorted(maps.Keys(b.RoundTrips)) {
		trips = append(trips, id+"="+b.RoundTrips[id].Round(10*time.Microsecond).String())
	}
	lease.Annotations = labels.Merge(lease.Annotations, labels.Set{v1alpha1.AnnotationPublicKey: b.PublicKey, v1alpha1.AnnotationRoundTrips: strings.Join(trips, ",")})
}

// RoundTrips returns those that lease tells, by cluster ID.
func RoundTrips(lease *coordinationv1.Lease) map[string]time.Duration {
	trips := map[string]time.Duration{}
	for entry := range strings.SplitSeq(lease.Annotations[v1alpha1.AnnotationRoundTrips], ",") {
		id, text, _ := strings.Cut(entry, "=")
		if trip, err := time.ParseDuration(text); err == nil {
			trips[id] = trip
		}
	}
	return trips
}

// pause returns how much longer than usual lease may go without a beat.
func pause(lease *coordinationv1.Lease) time.Duration {
	return min(max(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second-term, 0), RestartGrace)
}
