// Package slicewriter keeps the EndpointSlices of a Service whose endpoints Atoll
// finds itself. They are ordinary ones, to kube-proxy and to the exporter alike.
package slicewriter

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Source is one way to find endpoints.
type Source struct {
	// Name is the value of its slices' LabelManagedBy.
	Name string
	// Annotation is the one by which a Service asks for it.
	Annotation string
	// Find returns a Service's endpoints. With none the slices stay as they are. A Problem becomes an Event, and may come with endpoints.
	Find func(context.Context, *corev1.Service) (*endpoints.Wanted, error)
}

type keeper struct {
	Source
	local  converge.Cluster
	events events.EventRecorder
	writer *converge.Writer[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]
	slices kube.Index[*discoveryv1.EndpointSlice]
}

// Setup adds the source's controller to mgr. watch adds what the source itself reads.
func Setup(mgr manager.Manager, s Source, watch func(*builder.Builder) *builder.Builder) (err error) {
	k := &keeper{Source: s, local: converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader()), events: mgr.GetEventRecorder("atoll-member")}
	k.writer = converge.For[discoveryv1.EndpointSlice](k.local, converge.OwnedBy(s.Name))
	if k.slices, err = kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, s.Name, func(slice *discoveryv1.EndpointSlice) (keys []string) {
		for _, request := range k.serviceOf(slice) {
			keys = append(keys, request.String())
		}
		return keys
	}); err != nil {
		return err
	}
	return watch(builder.ControllerManagedBy(mgr).Named(s.Name+"-slices").WithOptions(enqueue.ElectedOptions(enqueue.ServiceWorkers)).
		Watches(&corev1.Service{}, enqueue.By(s.IfAsking), builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(k.serviceOf))).Complete(k)
}

// IfAsking returns the request for a Service that has the source's annotation.
func (s Source) IfAsking(service *corev1.Service) []reconcile.Request {
	if _, asks := service.Annotations[s.Annotation]; asks {
		return enqueue.Service(client.ObjectKeyFromObject(service))
	}
	return nil
}

// serviceOf goes by the owner, so that an edit of the label which names the Service is repaired too.
func (k *keeper) serviceOf(slice *discoveryv1.EndpointSlice) []reconcile.Request {
	if !k.writer.Owns(slice) {
		return nil
	}
	name := slice.Labels[discoveryv1.LabelServiceName]
	if owner := metav1.GetControllerOfNoCopy(slice); owner != nil {
		name = owner.Name
	}
	return enqueue.Service(types.NamespacedName{Namespace: slice.Namespace, Name: name})
}

func (k *keeper) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	service, err := kube.Peek[corev1.Service](ctx, k.local, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	wanted := &endpoints.Wanted{}
	if service != nil && k.IfAsking(service) != nil {
		wanted, err = k.find(ctx, service)
	}
	warning, err := problem.Split(err)
	if wanted != nil && err == nil {
		err = k.write(ctx, req.NamespacedName, service, wanted)
	}
	obstacle, err := problem.Split(err)
	if obstacle = problem.Join(warning, obstacle); obstacle != nil && service != nil {
		k.events.Eventf(service, nil, corev1.EventTypeWarning, obstacle.Reason, "FindEndpoints", "%.900s", obstacle.Message)
	}
	return reconcile.Result{}, err
}

func (k *keeper) find(ctx context.Context, service *corev1.Service) (*endpoints.Wanted, error) {
	if len(service.Spec.Selector) > 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil, problem.New(v1alpha1.ReasonInvalidAnnotation, "%s is for a Service with no selector and no external name: remove the one or the other. Until then its slices stay as they are", k.Annotation)
	}
	return k.Find(ctx, service)
}

func (k *keeper) write(ctx context.Context, key types.NamespacedName, service *corev1.Service, wanted *endpoints.Wanted) error {
	standing, err := k.standing(ctx, key)
	if err != nil {
		return err
	}
	var refused error
	for _, s := range wanted.Pack(standing.slices) {
		if s.Name == "" {
			if s.Name, err = standing.free(ctx); err != nil {
				return err
			}
		}
		_, err := k.writer.Converge(ctx, client.ObjectKey{Namespace: key.Namespace, Name: s.Name}, func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
			if len(s.Endpoints) == 0 {
				return nil
			}
			return k.fill(kube.OrNew(current), service, s)
		})
		// A slice that the API server will never take must not keep dead endpoints in the others.
		obstacle, err := problem.Split(err)
		if err != nil {
			return err
		} else if obstacle != nil {
			refused = errors.Join(refused, obstacle)
		}
	}
	return refused
}

func (k *keeper) fill(slice *discoveryv1.EndpointSlice, service *corev1.Service, with *endpoints.Slice) *discoveryv1.EndpointSlice {
	slice.Labels = labels.Merge(slice.Labels, labels.Set{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: k.Name + ".atoll.dev"})
	if delete(slice.Labels, corev1.IsHeadlessService); service.Spec.ClusterIP == corev1.ClusterIPNone {
		slice.Labels[corev1.IsHeadlessService] = ""
	}
	slice.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID, Controller: new(true)}}
	// The answer to a write is decoded into it, and what we were given may be a cache's own.
	content := (&discoveryv1.EndpointSlice{Ports: with.Ports, Endpoints: with.Endpoints}).DeepCopy()
	slice.AddressType, slice.Ports, slice.Endpoints = with.AddressType, content.Ports, content.Endpoints
	return slice
}

// shelf is one Service's slices, and the names that are left.
type shelf struct {
	*keeper
	service types.NamespacedName
	slices  []*discoveryv1.EndpointSlice
	// next is the lowest number that may be free.
	next int
}

// standing includes the slices that we have made and the cache has yet to show. They took the lowest free numbers.
func (k *keeper) standing(ctx context.Context, service types.NamespacedName) (*shelf, error) {
	s := &shelf{keeper: k, service: service}
	for _, cached := range k.slices.Get(service.String()) {
		slice, err := k.writer.Fresh(ctx, client.ObjectKeyFromObject(cached), cached)
		if err != nil {
			return nil, err
		}
		s.add(slice)
	}
	_, err := s.free(ctx)
	s.next--
	return s, err
}

func (s *shelf) add(slice *discoveryv1.EndpointSlice) {
	if slice != nil && s.writer.Obstacle(slice) == nil && !slices.ContainsFunc(s.slices, func(known *discoveryv1.EndpointSlice) bool { return known.Name == slice.Name }) {
		s.slices = append(s.slices, slice)
	}
}

// free returns the next name that nothing has, so neither another's slice nor a stuck one is in the way.
func (s *shelf) free(ctx context.Context) (string, error) {
	for {
		name := names.PackedSlice(s.service.Name, s.Name, s.next)
		s.next++
		slice, err := s.writer.Read(ctx, client.ObjectKey{Namespace: s.service.Namespace, Name: name})
		if slice == nil {
			return name, err
		}
		s.add(slice)
	}
}
