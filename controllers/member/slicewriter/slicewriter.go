// Package slicewriter writes the EndpointSlices of a Service whose endpoints Atoll finds itself. They are ordinary
// ones, to kube-proxy and to the exporter alike.
//
// internal/endpoints decides what goes into which slice. The package imports none of the sources that use it.
package slicewriter

import (
	"cmp"
	"context"
	"maps"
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
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/export/origin"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/encoded"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/problem"
)

// Source is one way to find endpoints.
type Source struct {
	// Name is the value of its slices' LabelManagedBy.
	Name string
	// Annotation is the one by which a Service asks for it.
	Annotation string
	// Find returns a Service's endpoints, or nil while they are not known. A Problem becomes an Event, and comes
	// with endpoints.
	Find func(context.Context, *corev1.Service) (*endpoints.Wanted, error)
	// Watch adds watches for what Find reads, besides the Service.
	Watch func(*builder.Builder)
	// ReplacesSelector reports whether these endpoints take the place of those that a selector has left behind.
	ReplacesSelector func(*corev1.Service) bool
}

// A slice that blocks its owner's deletion takes this right, where OwnerReferencesPermissionEnforcement is on.
// +kubebuilder:rbac:groups="",resources=services/finalizers,verbs=update

// manager is the endpointslice.kubernetes.io/managed-by of the source's slices.
func (s Source) manager() string { return s.Name + v1alpha1.SliceManagerSuffix }

func (s Source) marked(slice metav1.Object) bool {
	return slice.GetLabels()[discoveryv1.LabelManagedBy] == s.manager()
}

type reconciler struct {
	source    Source
	local     converge.Cluster
	uncached  converge.Cluster
	origins   *origin.Finder
	events    events.EventRecorder
	writer    *converge.Writer[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]
	byService kube.Index[*discoveryv1.EndpointSlice]
}

// Setup adds the source's controller to mgr.
func Setup(mgr manager.Manager, origins *origin.Finder, source Source) error {
	uncached, err := converge.Uncached(mgr)
	if err != nil {
		return err
	}
	local := converge.NewCluster(mgr.GetClient(), mgr.GetAPIReader())
	r := &reconciler{
		source:   source,
		local:    local,
		uncached: uncached,
		origins:  origins,
		events:   mgr.GetEventRecorder("atoll-member"),
		writer:   converge.For[discoveryv1.EndpointSlice](local, converge.OwnedBy(source.Name)).OrMarked(source.marked),
	}
	r.byService, err = kube.AddIndex(mgr.GetCache(), &discoveryv1.EndpointSlice{}, source.Name, r.indexKeys)
	if err != nil {
		return err
	}
	b := builder.ControllerManagedBy(mgr).
		Named(source.Name+"-slices").
		WithOptions(enqueue.ServiceOptions(r.hasSlices)).
		Watches(&corev1.Service{}, enqueue.By(r.ifAnnotated),
			builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(r.serviceOf)).
		Watches(&discoveryv1.EndpointSlice{}, enqueue.By(r.ifLeftOver))
	source.Watch(b)
	return b.Complete(converge.RetryingRejections(r))
}

// ifAnnotated returns the request for a Service that has the source's annotation.
func (r *reconciler) ifAnnotated(service *corev1.Service) []reconcile.Request {
	if !metav1.HasAnnotation(service.ObjectMeta, r.source.Annotation) {
		return nil
	}
	return enqueue.Service(client.ObjectKeyFromObject(service))
}

// serviceOf goes by the owner, so that an edit of the label which names the Service is repaired too.
func (r *reconciler) serviceOf(slice *discoveryv1.EndpointSlice) []reconcile.Request {
	if !r.writer.Owns(slice) {
		return nil
	}
	name := slice.Labels[discoveryv1.LabelServiceName]
	if owner := metav1.GetControllerOfNoCopy(slice); owner != nil {
		name = owner.Name
	}
	return enqueue.Service(types.NamespacedName{Namespace: slice.Namespace, Name: name})
}

func (r *reconciler) hasSlices(req reconcile.Request) bool {
	return len(r.byService.Get(req.String())) > 0
}

func (r *reconciler) indexKeys(slice *discoveryv1.EndpointSlice) (keys []string) {
	for _, request := range r.serviceOf(slice) {
		keys = append(keys, request.String())
	}
	return keys
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	service, err := kube.Peek[corev1.Service](ctx, r.local, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	wanted, err := r.find(ctx, service)
	warning, err := problem.Split(err)
	var refusal *problem.Problem
	if wanted != nil && err == nil {
		refusal, err = r.write(ctx, req.NamespacedName, service, wanted)
	}
	if p := problem.Join(warning, refusal); p != nil && service != nil {
		r.events.Eventf(service, nil, corev1.EventTypeWarning, p.Reason, "FindEndpoints", "%.900s", p.Message)
	}
	return reconcile.Result{}, err
}

// find is the source's Find, for a Service that may be nil or not suit it.
func (r *reconciler) find(ctx context.Context, service *corev1.Service) (*endpoints.Wanted, error) {
	if service == nil || !metav1.HasAnnotation(service.ObjectMeta, r.source.Annotation) {
		return &endpoints.Wanted{}, nil
	}
	wanted, err := r.source.Find(ctx, service)
	if wanted != nil && service.DeletionTimestamp != nil {
		// The garbage collector may be waiting for the slices to go.
		wanted.NoAdditions, wanted.Placeholders = true, false
	}
	unsuited := endpoints.Unsuited(service, r.source.Annotation)
	if unsuited == nil || wanted == nil {
		return wanted, err
	}
	wanted.NoAdditions = true
	return wanted, unsuited
}

// write makes the slices have what is wanted, and returns the first Problem with any. service is nil if it is gone.
func (r *reconciler) write(
	ctx context.Context, key types.NamespacedName, service *corev1.Service, wanted *endpoints.Wanted,
) (*problem.Problem, error) {
	existing, err := r.listSlices(ctx, key)
	if err != nil {
		return nil, err
	}
	leftovers := r.leftovers(service)
	if wanted.NoAdditions {
		wanted.KeepOnly(slices.AppendSeq(slices.Clone(leftovers), maps.Values(existing.byName)))
	}
	var writes []export.Write
	leftOver := map[string]*discoveryv1.EndpointSlice{}
	onlyMirrors := true
	for _, slice := range leftovers {
		leftOver[slice.Name] = slice
		onlyMirrors = onlyMirrors && endpoints.MirrorsPods(slice)
		writes = append(writes, export.Write{Name: slice.Name, Before: slice.Endpoints, EndsTraffic: true})
	}
	planned := map[string]*endpoints.Slice{}
	for _, slice := range wanted.Pack(existing.byName) {
		if slice.Name == "" {
			slice.Name, err = existing.takeFreeName(ctx)
			if err != nil {
				return nil, err
			}
		}
		if r.isSettled(existing.stored[slice.Name], service, slice) {
			continue
		}
		planned[slice.Name] = slice
		writes = append(writes, slice.Write(existing.byName[slice.Name]))
	}

	problems, err := export.WriteInOrder(writes, func(w export.Write) (string, error) {
		if slice := leftOver[w.Name]; slice != nil {
			return "", r.clearLeftover(ctx, slice, w.After, onlyMirrors)
		}
		content := *planned[w.Name]
		content.Endpoints = w.After
		written, err := r.writer.Converge(ctx, client.ObjectKey{Namespace: key.Namespace, Name: w.Name},
			func(current *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
				return r.wantedSlice(current, service, &content)
			})
		return kube.Version(written), err
	}).Split()
	return cmp.Or(problems...), err
}

// isSettled reports whether a stored slice, which may be nil, needs no write. It copies none of the endpoints.
func (r *reconciler) isSettled(
	stored *discoveryv1.EndpointSlice, service *corev1.Service, planned *endpoints.Slice,
) bool {
	if !planned.Keeps(stored) || len(stored.Endpoints) == 0 {
		return false
	}
	sample, plannedSample := *stored, *planned
	sample.Endpoints, plannedSample.Endpoints = stored.Endpoints[:1], planned.Endpoints[:1]
	wanted := r.wantedSlice(sample.DeepCopy(), service, &plannedSample)
	wanted.Labels = labels.Merge(wanted.Labels, converge.OwnedBy(r.source.Name))
	return encoded.Alike(&sample, wanted)
}

// wantedSlice returns current with the planned content, or nil if it is to be deleted.
func (r *reconciler) wantedSlice(
	current *discoveryv1.EndpointSlice, service *corev1.Service, planned *endpoints.Slice,
) *discoveryv1.EndpointSlice {
	if len(planned.Endpoints) == 0 && !planned.Placeholder {
		return nil
	}
	slice := kube.OrNew(current)
	slice.Labels = labels.Merge(service.Labels, labels.Set{
		discoveryv1.LabelServiceName: service.Name,
		discoveryv1.LabelManagedBy:   r.source.manager(),
	})
	delete(slice.Labels, corev1.IsHeadlessService)
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		slice.Labels[corev1.IsHeadlessService] = ""
	}
	slice.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(service, corev1.SchemeGroupVersion.WithKind("Service")),
	}
	slice.AddressType, slice.Endpoints = planned.AddressType, planned.Endpoints
	// Which ports of a global Service are out of use is for package global to say.
	endpoints.SetPorts(slice, planned.Ports, endpoints.YieldedPorts(slice))
	// The answer to a write is decoded into the result, and the plan may point into a cache's own objects.
	return slice.DeepCopy()
}
