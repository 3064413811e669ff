// Package catalog decides what a Consul catalog must hold of a set, and how to get there from what it holds.
// It is pure, and imports no client. Package remote reads and writes a real catalog.
//
//   - annotations.go: the name, port, tags, meta and weight that a Service asks for.
//   - optout.go: the clusters that keep their endpoints out.
//   - instance.go: the instances that an EndpointSlice becomes.
//   - health.go: the check of each instance.
//   - names.go: who gets a name that another has, or asks for too.
//   - want.go: all of that, for a whole set.
//   - plan.go: the changes that lead there, in order.
//
// What must outlast a restart is kept in the entries' meta, so the sync has no store but Consul.
package catalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
)

// The keys of the meta. Users' queries and later releases rely on them.
const (
	// MetaSet is the mark of ownership, on nodes and instances. Its value is the set's name.
	MetaSet     = "atoll-set"
	MetaCluster = "atoll-cluster"

	metaState     = "atoll-state"
	metaDrained   = "atoll-drained"
	metaLeaderUID = "atoll-leader-uid"
	metaHeldUntil = "atoll-held-until"

	metaService    = "atoll-service"
	metaShard      = "atoll-shard"
	metaSource     = "atoll-source"
	metaConditions = "atoll-conditions"
	metaPort       = "atoll-port"
	metaNamed      = "atoll-named"

	// These are consul-k8s's.
	metaOrigin     = "external-source"
	metaNamespace  = "external-k8s-ns"
	metaPortPrefix = "port-"
)

// Catalog is the part of Consul's that concerns one set.
type Catalog struct {
	Set string
	// Nodes are by name. One that is known to be absent is nil.
	Nodes map[string]*Node

	// index is nil until it is needed. From then on Nodes may change only through Note.
	index *index
}

// Node represents a cluster. It has no agent, which would delete what it does not know.
type Node struct {
	Name string `json:"Node"`
	Meta map[string]string
	// Instances are by their Key, and some may be others'.
	Instances map[string]*Instance `json:"-"`
}

// NodeName returns the name of a cluster's node.
func NodeName(set, clusterID string) string { return "atoll." + set + "." + clusterID }

// New returns a Catalog of which nothing is known.
func New(set string) *Catalog { return &Catalog{Set: set, Nodes: map[string]*Node{}} }

// Owns reports whether an instance, which may be nil, is the set's.
func (c *Catalog) Owns(i *Instance) bool { return i != nil && i.Meta[MetaSet] == c.Set }

// ownsNode goes by the instances too: whoever registers on a node replaces its meta.
func (c *Catalog) ownsNode(n *Node) bool {
	return n != nil &&
		(n.Meta[MetaSet] == c.Set || slices.ContainsFunc(slices.Collect(maps.Values(n.Instances)), c.Owns))
}

// Own returns the set's instances.
func (c *Catalog) Own() (own []*Instance) {
	for _, node := range c.Nodes {
		for _, instance := range ptr.Deref(node, Node{}).Instances {
			if c.Owns(instance) {
				own = append(own, instance)
			}
		}
	}
	return own
}

// AddMembers gives each member that has joined a node, whose meta stores what status records of it.
func (c *Catalog) AddMembers(status *v1alpha1.ClusterSetStatus) {
	for _, peer := range status.Peers {
		if peer.State != v1alpha1.MemberReady && peer.State != v1alpha1.MemberUnreachable {
			continue
		}
		maps.Copy(c.node(peer.ClusterID).Meta, map[string]string{
			metaState:     string(peer.State),
			metaDrained:   strconv.FormatBool(peer.Drained),
			metaLeaderUID: string(status.LeaderUID),
		})
		c.node(peer.ClusterID).storeRemovals(status.Removals)
		if peer.HeldUntil != nil {
			c.node(peer.ClusterID).Meta[metaHeldUntil], _ = peer.HeldUntil.MarshalQueryParameter() // It cannot fail.
		}
	}
}

// StoredStatus returns what AddMembers stored. leader is the UID of the leader's current ClusterSet.
func (c *Catalog) StoredStatus(leader types.UID) *v1alpha1.ClusterSetStatus {
	peers := map[string]v1alpha1.Peer{}
	for _, instance := range c.Own() {
		peers[instance.Cluster()] = v1alpha1.Peer{ClusterID: instance.Cluster(), State: v1alpha1.MemberReady}
	}
	storedLeader := leader
	var removals []v1alpha1.Removal
	for _, node := range c.Nodes {
		if node == nil || node.Meta[MetaSet] != c.Set {
			continue
		}
		peers[node.Meta[MetaCluster]] = node.peer()
		removals = append(removals, node.removals()...)
		// Nodes are written one by one: a single one that has not heard of a rebuild is enough.
		if uid := types.UID(node.Meta[metaLeaderUID]); uid != "" && uid != leader {
			storedLeader = uid
		}
	}
	return &v1alpha1.ClusterSetStatus{
		LeaderUID: storedLeader,
		Removals:  removals,
		Peers: slices.SortedFunc(maps.Values(peers), func(a, b v1alpha1.Peer) int {
			return strings.Compare(a.ClusterID, b.ClusterID)
		}),
	}
}

// peer returns what the node's meta stores of its cluster.
func (n *Node) peer() v1alpha1.Peer {
	peer := v1alpha1.Peer{
		ClusterID: n.Meta[MetaCluster],
		State:     v1alpha1.MemberReady,
		Drained:   n.Meta[metaDrained] == "true",
	}
	if n.Meta[metaState] == string(v1alpha1.MemberUnreachable) {
		peer.State = v1alpha1.MemberUnreachable
	}
	if until := new(metav1.Time); until.UnmarshalQueryParameter(n.Meta[metaHeldUntil]) == nil && !until.IsZero() {
		peer.HeldUntil = until
	}
	return peer
}

// Add puts an instance on its cluster's node.
func (c *Catalog) Add(i *Instance) { c.node(i.Cluster()).Instances[i.Key()] = i }

// node returns a cluster's node, and adds it if it is missing.
func (c *Catalog) node(clusterID string) *Node {
	name := NodeName(c.Set, clusterID)
	if c.Nodes[name] == nil {
		c.Nodes[name] = &Node{
			Name:      name,
			Meta:      map[string]string{MetaSet: c.Set, MetaCluster: clusterID, metaOrigin: "kubernetes"},
			Instances: map[string]*Instance{},
		}
	}
	return c.Nodes[name]
}
