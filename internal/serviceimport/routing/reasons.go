package routing

import (
	"cmp"
	"fmt"
	"slices"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

// Reason says why endpoints get less than all traffic, or get it although they are in doubt.
// Users see these values, on the slice and in atollctl.
type Reason string

// What someone has chosen.
const (
	// Excluded: this member lists the cluster in spec.excludedClusters.
	Excluded Reason = "Excluded"
	// Drained: the leader's administrator has drained the cluster.
	Drained Reason = "Drained"
	// NotPreferred: the Preference leaves the cluster out, or puts a ready one before it.
	NotPreferred Reason = "NotPreferred"
	// Outweighed: the cluster has no weight or, where no proxy splits the traffic, less than a ready one.
	Outweighed Reason = "Outweighed"
)

// Why no packet can reach a whole cluster.
const (
	// NoLocalGateway: this member's own gateway is gone.
	NoLocalGateway Reason = v1alpha1.ReasonNoLocalGateway
	// NoGateway: only a tunnel could reach the cluster, and it has published no gateway.
	NoGateway Reason = "NoGateway"
	// TunnelPending: the tunnel to the cluster has yet to answer.
	TunnelPending Reason = "TunnelPending"
	// TunnelDown: the tunnel to the cluster is down.
	TunnelDown Reason = "TunnelDown"
	// NoPath: the two members offer no path in common.
	NoPath Reason = v1alpha1.ReasonNoPath
	// NoLocalProxy: no replica of this member's proxy runs.
	NoLocalProxy Reason = v1alpha1.ReasonNoLocalProxy
	// ProxyPending: the proxies have yet to link to the cluster, or to listen for the Service.
	ProxyPending Reason = "ProxyPending"
	// LinkDown: the proxies have no link to the cluster.
	LinkDown Reason = v1alpha1.ReasonLinkDown
)

// Why single endpoints are left out of their slice.
const (
	// NoRoute: the endpoint lies outside its cluster's Pod CIDRs, which are all that a tunnel carries.
	NoRoute Reason = "NoRoute"
	// NodeUnreached: the endpoint's Node does not answer its cluster's gateway.
	NodeUnreached Reason = v1alpha1.ReasonNodeUnreached
	// NotOpen: the endpoint's Node has yet to let peers in.
	NotOpen Reason = "NotOpen"
	// Misrouted: the endpoint's address is in the Pod CIDRs of another Node, where a tunnel would take it.
	Misrouted Reason = v1alpha1.ReasonMisrouted
	// ForeignAddress: the endpoint is not its cluster's to export.
	ForeignAddress Reason = v1alpha1.ReasonForeignAddress
)

// The rest.
const (
	// Unreachable: the leader gets no heartbeat from the cluster.
	Unreachable Reason = "Unreachable"
	// Retained: this member hears nothing of the cluster from the leader, and keeps what it last knew.
	Retained Reason = "Retained"
	// NameTaken: see Service.NameTaken.
	NameTaken Reason = "NameTaken"
	// AwaitingConfirmation: the slice keeps its traffic until a better cluster has confirmed its endpoints.
	AwaitingConfirmation Reason = "AwaitingConfirmation"
)

// WhyUnopened returns the Reason of endpoints that their own cluster says no tunnel leads to.
func WhyUnopened(unopened *v1alpha1.Unopened) Reason {
	if unopened.Misrouted {
		return Misrouted
	}
	return NotOpen
}

// IsFault reports whether something is broken or not yet working, as opposed to chosen.
func (r Reason) IsFault() bool {
	return !slices.Contains([]Reason{"", Excluded, Drained, NotPreferred, Outweighed, AwaitingConfirmation}, r)
}

// Passes reports whether a fault is part of every start, and mostly over in a moment.
func (r Reason) Passes() bool { return r == TunnelPending || r == ProxyPending || r == NotOpen }

// LeftOut counts one cluster's endpoints that have one Reason.
type LeftOut struct {
	ClusterID string `json:"clusterID"`
	Reason    Reason `json:"reason"`
	Endpoints int    `json:"endpoints"`
	// Examples are the first few of their Nodes, or of their addresses, if the Reason is about single endpoints.
	Examples []string `json:"examples,omitempty"`
}

const maxExamples = 3

// Tally has one LeftOut for each cluster and Reason, in that order.
type Tally []LeftOut

// Add counts more endpoints.
func (t *Tally) Add(more ...LeftOut) {
	for _, m := range more {
		i, found := slices.BinarySearchFunc(*t, m, func(a, b LeftOut) int {
			return cmp.Or(cmp.Compare(a.ClusterID, b.ClusterID), cmp.Compare(a.Reason, b.Reason))
		})
		if !found {
			*t = slices.Insert(*t, i, LeftOut{ClusterID: m.ClusterID, Reason: m.Reason})
		}
		sum := &(*t)[i]
		sum.Endpoints += m.Endpoints
		examples := slices.Compact(slices.Sorted(slices.Values(slices.Concat(sum.Examples, m.Examples))))
		sum.Examples = examples[:min(len(examples), maxExamples)]
	}
}

// Explain names the cause and the fix. It leaves out the count, so that a condition is not written for each endpoint.
func (l LeftOut) Explain() *problem.Problem {
	id, examples := l.ClusterID, problem.Few(l.Examples, ", ")
	var why string
	switch l.Reason {
	case Excluded:
		why = fmt.Sprintf("%s is excluded here: undo that with `atollctl include %[1]s`", id)
	case Drained:
		why = fmt.Sprintf("%s is drained: undo that with `atollctl undrain %[1]s` on the leader", id)
	case NotPreferred:
		why = fmt.Sprintf("%s is not preferred: see %s", id, v1alpha1.AnnotationPrefer)
	case Outweighed:
		why = fmt.Sprintf("%s has no share of the traffic: see %s", id, v1alpha1.AnnotationWeights)
	case NoLocalGateway:
		why = fmt.Sprintf("this cluster's gateway is gone, so %s is withheld: see `atollctl get gateway`", id)
	case NoGateway:
		why = fmt.Sprintf("%s has published no gateway, so it is withheld: run `atollctl status` there", id)
	case TunnelPending:
		why = fmt.Sprintf("the tunnel to %s has yet to answer, so it is withheld: "+
			"if that lasts, see that the agent runs on this cluster's gateway", id)
	case TunnelDown:
		why = fmt.Sprintf("the tunnel to %s is down, so it is withheld: see the ClusterInfoImport %[1]s", id)
	case NoPath:
		why = fmt.Sprintf("no path leads to %s, so it is withheld: see `atollctl get clusterinfoimports`", id)
	case NoLocalProxy:
		why = fmt.Sprintf("no proxy runs in this cluster, so %s is withheld: see `atollctl status`", id)
	case ProxyPending:
		why = fmt.Sprintf("the proxies are not yet ready to carry traffic to %s, so it is withheld: "+
			"if that lasts, see their logs", id)
	case LinkDown:
		why = fmt.Sprintf("the proxies have no link to %s, so it is withheld: see the ClusterInfoImport %[1]s", id)
	case NoRoute:
		why = fmt.Sprintf("%s exports %s, which is withheld, since a tunnel carries only its Pod CIDRs: "+
			"offer the Proxy path in both clusters or, if your network leads there, "+
			"list the range in spec.reachableCIDRs of this cluster's ClusterSet",
			id, examples)
	case NodeUnreached:
		why = fmt.Sprintf("the gateway of %s gets no answer from its Node %s, so the endpoints there are withheld: "+
			"see that the Node is up and runs the agent, and that UDP %d is open between the two",
			id, examples, v1alpha1.NodeTunnelPort)
	case NotOpen:
		why = fmt.Sprintf("the Node %s of %s has yet to let peers in, so its new endpoints are withheld: "+
			"if that lasts, see that the agent runs there", examples, id)
	case Misrouted:
		why = fmt.Sprintf("some endpoints on the Node %s of %s have addresses from another Node's spec.podCIDRs, "+
			"so they are withheld: restart those Pods, or offer the Proxy path in both clusters", examples, id)
	case ForeignAddress:
		why = fmt.Sprintf("%s exports %s, which is left out, since it lies in this cluster's networks "+
			"or in another member's Pod CIDRs", id, examples)
	case Unreachable:
		why = fmt.Sprintf("the leader hears no heartbeat from %s, so it gets traffic only as a last resort: "+
			"run `atollctl status` there", id)
	case Retained:
		why = fmt.Sprintf("there is no news of %s from the leader, so its endpoints are kept as they were: "+
			"see `atollctl status`", id)
	case NameTaken:
		why = fmt.Sprintf("%s gets no traffic, since someone else's Service has the derived Service's name", id)
	case AwaitingConfirmation:
		why = fmt.Sprintf("%s keeps its traffic until a better cluster has confirmed its endpoints", id)
	default:
		why = fmt.Sprintf("%s is limited for a reason that only a later atollctl knows", id)
	}
	return problem.New(l.Reason, "%s", why)
}
