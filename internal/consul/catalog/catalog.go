// Package catalog decides what a Consul catalog must hold of a set, and how to get
// there from what it holds. It is pure. Package remote reads and writes a real one.
//
// What a reader must remember is kept in the entries' meta, so the sync has no store but Consul.
package catalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
}

// Node stands for a cluster. It has no agent, which would delete what it does not know.
type Node struct {
	Name string `json:"Node"`
	Meta map[string]string
	// Instances are by ID, and some may be others'.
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
	return n != nil && (n.Meta[MetaSet] == c.Set || slices.ContainsFunc(slices.Collect(maps.Values(n.Instances)), c.Owns))
}

// Own returns the set's instances.
func (c *Catalog) Own() (own []*Instance) {
	for _, node := range c.Nodes {
		if node == nil {
			continue
		}
		for _, instance := range node.Instances {
			if c.Owns(instance) {
				own = append(own, instance)
			}
		}
	}
	return own
}

// AddMembers gives each member that has joined a node, which remembers what is believed of it.
func (c *Catalog) AddMembers(belief *v1alpha1.ClusterSetStatus) {
	for _, peer := range belief.Peers {
		if peer.State != v1alpha1.MemberReady && peer.State != v1alpha1.MemberUnreachable {
			continue
		}
		meta := c.node(peer.ClusterID).Meta
		meta[metaState], meta[metaDrained], meta[metaLeaderUID] = string(peer.State), strconv.FormatBool(peer.Drained), string(belief.LeaderUID)
		if peer.HeldUntil != nil {
			meta[metaHeldUntil], _ = peer.HeldUntil.MarshalQueryParameter() // It cannot fail.
		}
	}
}

// Belief returns what AddMembers stored. leader is the UID of the leader's ClusterSet now.
func (c *Catalog) Belief(leader types.UID) *v1alpha1.ClusterSetStatus {
	belief, known := &v1alpha1.ClusterSetStatus{LeaderUID: leader}, map[string]v1alpha1.Peer{}
	for _, instance := range c.Own() {
		known[instance.Cluster()] = v1alpha1.Peer{ClusterID: instance.Cluster(), State: v1alpha1.MemberReady}
	}
	for _, node := range c.Nodes {
		if node == nil || node.Meta[MetaSet] != c.Set {
			continue
		}
		peer := v1alpha1.Peer{ClusterID: node.Meta[MetaCluster], State: v1alpha1.MemberReady, Drained: node.Meta[metaDrained] == "true"}
		if node.Meta[metaState] == string(v1alpha1.MemberUnreachable) {
			peer.State = v1alpha1.MemberUnreachable
		}
		if until := new(metav1.Time); until.UnmarshalQueryParameter(node.Meta[metaHeldUntil]) == nil && !until.IsZero() {
			peer.HeldUntil = until
		}
		// Nodes are written one by one: a single one that has not heard of a rebuild is enough.
		if uid := types.UID(node.Meta[metaLeaderUID]); uid != "" && uid != leader {
			belief.LeaderUID = uid
		}
		known[peer.ClusterID] = peer
	}
	belief.Peers = slices.SortedFunc(maps.Values(known), func(a, b v1alpha1.Peer) int { return strings.Compare(a.ClusterID, b.ClusterID) })
	return belief
}

// Add puts an instance on its cluster's node.
func (c *Catalog) Add(i *Instance) { c.node(i.Cluster()).Instances[i.ID] = i }

func (c *Catalog) node(clusterID string) *Node {
	name := NodeName(c.Set, clusterID)
	if c.Nodes[name] == nil {
		c.Nodes[name] = &Node{Name: name, Instances: map[string]*Instance{}, Meta: map[string]string{MetaSet: c.Set, MetaCluster: clusterID, metaOrigin: "kubernetes"}}
	}
	return c.Nodes[name]
}
