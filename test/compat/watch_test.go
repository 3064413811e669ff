//go:build compat

package compat

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// guard is told of every change in a set, and notes each fact that held at its start and then ceased to, however
// briefly. A fact is a sentence, such as "west: cart is routed to 10.101.0.1:8080".
type guard struct {
	ctx      context.Context
	watchers sync.WaitGroup

	mu     sync.Mutex
	facts  []string
	losses map[string]bool
}

func newGuard() *guard {
	watching, stop := context.WithCancel(ctx)
	g := &guard{ctx: watching, losses: map[string]bool{}}
	DeferCleanup(func() {
		stop()
		g.watchers.Wait()
	})
	return g
}

// lost returns the facts that have ceased to hold, and the watches that have failed.
func (g *guard) lost() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Keys(g.losses))
}

func (g *guard) note(loss string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.losses[loss] = true
}

// require starts to guard some facts. The result is to be told of each later state.
func (g *guard) require(where string, facts []string) func(state []string) {
	GinkgoHelper()
	Expect(facts).NotTo(BeEmpty(), "there is nothing to watch in %s", where)
	for _, fact := range facts {
		g.facts = append(g.facts, where+": "+fact)
	}
	return func(state []string) {
		for _, fact := range facts {
			if !slices.Contains(state, fact) {
				g.note(where + ": " + fact)
			}
		}
	}
}

// watchObjects guards the facts about all objects of a kind together, so a fact may move from one object to another.
func watchObjects[T client.Object](g *guard, s *set, cluster string, list client.ObjectList, factsOf func(T) []string) {
	GinkgoHelper()
	o := &observed[T]{client: s.clients[cluster], list: list, factsOf: factsOf}
	Expect(o.read()).To(Succeed())
	check := g.require(cluster, o.state())
	custom := strings.HasPrefix(must(o.client.GroupVersionKindFor(list)).Group, "multicluster.")

	g.watchers.Go(func() {
		err := o.follow(g.ctx, check)
		// When a CRD changes, the API server forgets that kind's events. Only a new list can tell what became of it.
		for custom && apierrors.IsResourceExpired(err) {
			err = o.read()
			if err == nil {
				check(o.state())
				err = o.follow(g.ctx, check)
			}
		}
		g.note(fmt.Sprintf("%s: the watch of %T has ended: %v", cluster, list, err))
	})
}

// observed has the facts about each object of a kind.
type observed[T client.Object] struct {
	client   client.WithWatch
	list     client.ObjectList
	factsOf  func(T) []string
	byObject map[client.ObjectKey][]string
}

func (o *observed[T]) state() []string {
	return slices.Concat(slices.Collect(maps.Values(o.byObject))...)
}

func (o *observed[T]) read() error {
	if err := o.client.List(ctx, o.list); err != nil {
		return err
	}
	o.byObject = map[client.ObjectKey][]string{}
	return meta.EachListItem(o.list, func(item runtime.Object) error {
		o.byObject[client.ObjectKeyFromObject(item.(T))] = o.factsOf(item.(T))
		return nil
	})
}

// follow calls check after each event since the last read. It resumes a watch that ends, and so misses none.
func (o *observed[T]) follow(ctx context.Context, check func(state []string)) error {
	events, err := watchtools.NewRetryWatcherWithContext(ctx, o.list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return o.client.Watch(ctx, o.list, &client.ListOptions{Raw: &from})
		},
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(T)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		o.byObject[client.ObjectKeyFromObject(object)] = o.factsOf(object)
		if event.Type == watch.Deleted {
			delete(o.byObject, client.ObjectKeyFromObject(object))
		}
		check(o.state())
	}
	return ctx.Err()
}

// watchConsul guards the passing instances of a Service, with blocking queries.
func (g *guard) watchConsul(s *set, service string) {
	GinkgoHelper()
	health := s.consul().Health()
	var index uint64
	next := func() ([]string, error) {
		options := &api.QueryOptions{WaitIndex: index}
		entries, answer, err := health.Service(service+"-"+shop, "", true, options.WithContext(g.ctx))
		if err != nil {
			return nil, err
		}
		index = answer.LastIndex
		return instanceFacts(entries), nil
	}
	check := g.require("consul", must(next()))
	g.watchers.Go(func() {
		for {
			state, err := next()
			if err != nil {
				g.note(fmt.Sprintf("consul: the watch of %s has failed: %v", service, err))
				return
			}
			check(state)
		}
	})
}

// instanceFacts name the index of each registration: a query can miss an instance that leaves and returns at once.
func instanceFacts(entries []*api.ServiceEntry) []string {
	documented := []string{"atoll-set", "atoll-cluster", "atoll-service", "atoll-conditions"}
	var facts []string
	for _, entry := range entries {
		instance := entry.Service
		name := fmt.Sprintf("%s at %s:%d", instance.Service, instance.Address, instance.Port)
		facts = append(facts,
			fmt.Sprintf("%s passes on %s since index %d", name, entry.Node.Node, instance.CreateIndex),
			fmt.Sprintf("%s has the tags %v and the weight %d", name, instance.Tags, instance.Weights.Passing))
		for key, value := range instance.Meta {
			if !strings.HasPrefix(key, "atoll-") || slices.Contains(documented, key) {
				facts = append(facts, fmt.Sprintf("%s has %s=%s", name, key, value))
			}
		}
	}
	return facts
}
