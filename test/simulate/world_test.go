package simulate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

const (
	lease     = v1alpha1.DefaultLeaseDuration
	namespace = "shop"
	// faultyID is that of a member which has no cluster, and only writes to the leader.
	faultyID = "south"
)

var (
	ctx       = context.Background()
	memberIDs = []string{"east", "north", "west"}
	services  = []string{"cart", "pay"}
	// settings are the defaults.
	settings v1alpha1.Settings

	leaderSetKey = onLeader("prod")
	memberSetKey = client.ObjectKey{Namespace: v1alpha1.DefaultMemberNamespace, Name: "prod"}
)

func onLeader(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: v1alpha1.DefaultLeaderNamespace, Name: name}
}

func inShop(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func metaOf(key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}

// world is one run.
type world struct {
	*scheduler
	oracles
	// proxied is set if the members offer only the Proxy path.
	proxied bool
	leader  *leader
	members []*member
	faulty  *faultyMember
	backup  *backup
	// faultsEnd is when the last of them runs out.
	faultsEnd time.Time
	// forgetful is set in a round in which the leader may lose data.
	forgetful bool
	// story is what has happened, for a failure to print.
	story []string
}

// member is a cluster, with all that outlasts its controller.
type member struct {
	*world
	id      string
	number  int
	store   *store
	process *process
	// controller is replaced at each restart.
	controller *controller
	proxies    *proxies
	cutUntil   time.Time
	// heardAt is when the leader last got a heartbeat, or came back.
	heardAt time.Time

	// imports and networks stand for what the gateway's controllers provide.
	imports  []v1alpha1.ClusterInfoImport
	networks *serviceimport.Networks
	// offers are the model: what the member has of each Service.
	offers map[string]*offer
	pods   int
}

func newWorld(seed uint64) *world {
	w := &world{scheduler: &scheduler{Rand: rand.New(rand.NewPCG(seed, 0))}, proxied: seed%2 == 0}
	w.leader = newLeader(w)
	w.faulty = newFaultyMember(w)
	for n, id := range memberIDs {
		w.members = append(w.members, w.newMember(id, n+1))
	}
	return w
}

func (w *world) newMember(id string, number int) *member {
	m := &member{world: w, id: id, number: number, store: newStore(id), process: w.newProcess(), heardAt: time.Now()}
	m.store.written = m.afterWrite
	set := &v1alpha1.ClusterSet{ObjectMeta: metaOf(memberSetKey), Spec: v1alpha1.ClusterSetSpec{ClusterID: id}}
	var peer v1alpha1.ClusterInfoImport
	if w.proxied {
		set.Spec.Paths, set.Status.Paths = []v1alpha1.Path{v1alpha1.PathProxy}, []v1alpha1.Path{v1alpha1.PathProxy}
		set.Status.Proxy, peer.Spec.Proxy = &v1alpha1.ProxyInfo{Only: true}, &v1alpha1.ProxyInfo{Only: true}
		peer.Status.Conditions = []metav1.Condition{problem.Condition(v1alpha1.ConditionProxyReady, nil)}
	} else {
		set.Spec.Network, peer.Spec.Network = "flat", "flat"
	}
	for _, peer.Name = range memberIDs {
		if peer.Name != id {
			m.imports = append(m.imports, peer)
		}
	}
	var facts serviceimport.NetworkFacts
	facts.AddPaths(set, m.imports)
	m.networks = serviceimport.NewNetworks(facts)

	m.store.put(set)
	m.stock()
	m.proxies = newProxies(m)
	m.restart()
	return m
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// tellWrite adds what becomes of endpoints to the story, in a replay.
func (w *world) tellWrite(cluster string, e event) {
	if *faultCount > faultsInRun || w.violation != nil {
		return
	}
	var endpoints []discoveryv1.Endpoint
	switch obj := e.object.(type) {
	case *coordinationv1.Lease:
		return
	case *discoveryv1.EndpointSlice:
		endpoints = obj.Endpoints
	case *v1alpha1.ResourceExport:
		endpoints = export.DecodeEndpoints(kube.OrNew(obj.Spec.Endpoints))
	}
	var addresses []string
	for _, endpoint := range endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	verb := map[bool]string{false: "gets", true: "loses"}[e.deleted]
	w.tell("    %s %s %s %s %v", cluster, verb, kube.KindOf(e.object), e.object.GetName(), addresses)
}
