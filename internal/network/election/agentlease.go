package election

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

const (
	// RenewInterval is the time between two renewals of an agent's Lease.
	RenewInterval = 500 * time.Millisecond
	// leaseDuration is what a Lease states. It is about as long as missedRenewalsLimit renewals.
	leaseDuration = 3 * time.Second
	// RestartGrace is how long an agent may take to restart, if the kernel carries its traffic meanwhile.
	RestartGrace = 30 * time.Second
)

// AgentReport is what an agent writes into its Lease.
type AgentReport struct {
	Node string
	// Receipts are those of package ingress. They are nil if the Node keeps peers from no Pod.
	Receipts *string
	// LostGateway names the gateway's Node while that does not answer.
	LostGateway string
	// Obstacle is why no tunnel can work with the CNI on the Node, "" if one can, or nil if that is not known.
	Obstacle *string

	// Candidate is set on a Node that is or may become the gateway. The rest is only for those.
	Candidate bool
	PublicKey string
	Reach     Reach
	// Resigned asks for another Node to be the gateway.
	Resigned bool
	// Restarting asks for RestartGrace before the next renewal.
	Restarting bool
	// RoundTrips are by cluster ID. They are on the Lease because that is written anyway.
	RoundTrips map[string]time.Duration
}

// Write puts the report into lease. Only a candidate's is renewed: the others are written when they change.
func (r AgentReport) Write(lease *coordinationv1.Lease, renewed time.Time) {
	metav1.SetMetaDataLabel(&lease.ObjectMeta, v1alpha1.GatewayCandidate, strconv.FormatBool(r.Candidate))
	maps.DeleteFunc(lease.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.Prefix) })
	if r.Receipts != nil {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationOpened, *r.Receipts)
	}
	if r.LostGateway != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationLostGateway, r.LostGateway)
	}
	if r.Obstacle != nil {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationObstacle, *r.Obstacle)
	}
	lease.Spec = coordinationv1.LeaseSpec{}
	if r.Candidate {
		r.writeCandidacy(lease, renewed)
	}
}

func (r AgentReport) writeCandidacy(lease *coordinationv1.Lease, renewed time.Time) {
	duration := leaseDuration
	if r.Restarting {
		duration += RestartGrace
	}
	lease.Spec = coordinationv1.LeaseSpec{
		LeaseDurationSeconds: new(int32(duration / time.Second)),
		RenewTime:            &metav1.MicroTime{Time: renewed},
	}
	if !r.Resigned {
		lease.Spec.HolderIdentity = &r.Node
	}

	var trips []string
	for _, id := range slices.Sorted(maps.Keys(r.RoundTrips)) {
		trips = append(trips, id+"="+r.RoundTrips[id].Round(10*time.Microsecond).String())
	}
	lease.Annotations = labels.Merge(lease.Annotations, labels.Set{
		v1alpha1.AnnotationPublicKey:  r.PublicKey,
		v1alpha1.AnnotationRoundTrips: strings.Join(trips, ","),
	})
	if r.Reach != nil {
		text, _ := json.Marshal(r.Reach) // Its type cannot fail.
		lease.Annotations[v1alpha1.AnnotationReach] = string(text)
	}
}

// OfCandidates selects, among the agents' Leases, those that are renewed.
var OfCandidates, _ = labels.Parse(v1alpha1.GatewayCandidate + "!=false")

// RoundTrips returns those that lease reports, by cluster ID.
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

var validKey = regexp.MustCompile(`^[A-Za-z0-9+/]{43}=$`)

// reportedState returns what lease says of its own agent.
func reportedState(lease *coordinationv1.Lease) AgentState {
	return AgentState{
		PublicKey: validKey.FindString(lease.Annotations[v1alpha1.AnnotationPublicKey]),
		Resigned:  lease.Spec.HolderIdentity == nil,
		Reach:     lease.Annotations[v1alpha1.AnnotationReach],
	}
}

// requestedGrace returns how much longer than usual lease may go without a renewal.
func requestedGrace(lease *coordinationv1.Lease) time.Duration {
	stated := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return min(max(stated-leaseDuration, 0), RestartGrace)
}
