package converge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/encoded"
	"atoll.dev/atoll/internal/problem"
)

// attempts bounds the conflicts in one call, so that a hot object cannot keep a worker.
const attempts = 8

// Decide returns the wanted object, or nil for none. It is given a copy of the
// existing object, or nil, and may run several times. Changing that copy is
// what keeps the server's defaults and other people's labels: see kube.OrNew.
type Decide[T any] func(current *T) *T

// Remove is the Decide that wants no object.
func Remove[T any](*T) *T { return nil }

// Cluster is one API server, as a Writer needs it.
type Cluster struct {
	// Client reads from a cache and writes to the API server.
	client.Client
	// Live reads from the API server.
	Live client.Reader

	// ahead has the version of each object that the cache has yet to show.
	ahead *cache.Expiring
	slow  *slowCreates
}

// NewCluster returns a Cluster. All Writers that use one cache should share it.
func NewCluster(cached client.Client, live client.Reader) Cluster {
	return Cluster{Client: cached, Live: live, ahead: cache.NewExpiring(), slow: newSlowCreates()}
}

// Uncached returns a Cluster that reads from a manager's API server itself, and so starts no informer.
func Uncached(mgr manager.Manager) (Cluster, error) {
	live, err := client.New(mgr.GetConfig(),
		client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	return NewCluster(live, live), err
}

// Reader returns the live or the cached reader.
func (c Cluster) Reader(live bool) client.Reader {
	if live {
		return c.Live
	}
	return c.Client
}

// Writer converges objects of one type that belong to one owner. It is safe for concurrent use.
type Writer[T any, P kube.Object[T]] struct {
	cluster Cluster
	owner   labels.Set
	marked  func(metav1.Object) bool
	// impatient is set by WithoutSlowCreates.
	impatient bool
}

// For returns a Writer of the objects that carry all the owner labels.
func For[T any, P kube.Object[T]](cluster Cluster, owner labels.Set) *Writer[T, P] {
	return &Writer[T, P]{cluster: cluster, owner: owner}
}

// OwnedBy returns the owner labels of one part of Atoll.
func OwnedBy(manager string) labels.Set { return labels.Set{v1alpha1.LabelManagedBy: manager} }

// OrMarked makes the Writer also own the objects that have some other mark. It gives them their labels back.
func (w *Writer[T, P]) OrMarked(marked func(metav1.Object) bool) *Writer[T, P] {
	w.marked = marked
	return w
}

// Owns reports whether obj is the Writer's.
func (w *Writer[T, P]) Owns(obj *T) bool {
	return w.labelled(obj) || w.marked != nil && w.marked(P(obj))
}

func (w *Writer[T, P]) labelled(obj *T) bool {
	return labels.ValidatedSetSelector(w.owner).Matches(labels.Set(P(obj).GetLabels()))
}

// Converge makes the object at key what decide wants, and returns it as it then
// is. A *problem.Problem says why that cannot be, and is not worth a retry at once.
func (w *Writer[T, P]) Converge(ctx context.Context, key client.ObjectKey, decide Decide[T]) (*T, error) {
	return w.converge(ctx, key, true, func(bool) (Decide[T], error) { return decide, nil })
}

// ConvergeLive is Converge for an object that several replicas write at once.
// Rule 2 guards only the target, so a replica whose cache of the source is stale
// could still win. Here, when the cached facts call for a write, the target is
// read live and then gather is called again to read the source live. Whoever
// writes on older facts than ours then has an older version too, and loses.
func (w *Writer[T, P]) ConvergeLive(
	ctx context.Context, key client.ObjectKey, gather func(live bool) (Decide[T], error),
) (*T, error) {
	return w.converge(ctx, key, false, gather)
}

// converge writes only on confirmed facts. If the first are not, a decision to write starts a second attempt, on
// live ones.
func (w *Writer[T, P]) converge(
	ctx context.Context, key client.ObjectKey, confirmed bool, gather func(live bool) (Decide[T], error),
) (*T, error) {
	return w.retry(ctx, key, func(stored *T) (*T, error) {
		decide, err := gather(confirmed)
		if err != nil {
			return nil, err
		}
		wanted, changed, err := w.plan(key, stored, decide)
		if err != nil || !changed {
			return wanted, err
		}
		if !confirmed {
			confirmed = true
			return nil, errUnconfirmed
		}
		return w.write(ctx, stored, wanted)
	})
}

// Status lets mutate change the status of the object at key, whoever owns it.
// Nothing is written to an object that is absent or being deleted.
func (w *Writer[T, P]) Status(ctx context.Context, key client.ObjectKey, mutate func(*T)) (*T, error) {
	return w.retry(ctx, key, func(stored *T) (*T, error) {
		if stored == nil || terminating[T, P](stored) {
			return nil, nil
		}
		wanted := deepCopy[T, P](stored)
		mutate(wanted)
		if equality.Semantic.DeepEqual(stored, wanted) {
			return wanted, nil
		}
		if err := kube.CheckLeaderLock(ctx); err != nil {
			return nil, err
		}
		if err := w.cluster.Status().Update(ctx, P(wanted)); err != nil {
			return nil, stale(err)
		}
		w.expect(key, wanted)
		return wanted, nil
	})
}

var (
	errStale       = errors.New("the object changed since it was read")
	errUnconfirmed = errors.New("the decision rests on a cache")
)

// retry runs step on the cached object, then on live ones while it is outdated.
func (w *Writer[T, P]) retry(ctx context.Context, key client.ObjectKey, step func(stored *T) (*T, error)) (*T, error) {
	stored, err := w.Read(ctx, key)
	for attempt := 1; err == nil; attempt++ {
		result, failed := step(stored)
		if again := errors.Is(failed, errStale) || errors.Is(failed, errUnconfirmed); !again || attempt == attempts {
			return result, failed
		}
		stored, err = kube.Get[T, P](ctx, w.cluster.Live, key)
	}
	return nil, err
}

// plan applies rules 1, 3 and 4. It returns what is wanted, and whether that takes a write.
func (w *Writer[T, P]) plan(key client.ObjectKey, stored *T, decide Decide[T]) (wanted *T, changed bool, err error) {
	if blocked := w.Obstacle(stored); blocked != nil {
		if decide(nil) == nil {
			return nil, false, nil
		}
		return nil, false, blocked
	}
	wanted = decide(deepCopy[T, P](stored))
	if wanted == nil {
		return nil, stored != nil, nil
	}
	obj := P(wanted)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	delete(obj.GetAnnotations(), v1alpha1.AnnotationUnreadable) // The write replaces what could not be read.
	if !w.labelled(wanted) {
		obj.SetLabels(labels.Merge(obj.GetLabels(), w.owner))
	}
	if stored == nil {
		return wanted, true, nil
	}
	obj.GetObjectKind().SetGroupVersionKind(P(stored).GetObjectKind().GroupVersionKind())
	obj.SetUID(P(stored).GetUID())
	obj.SetResourceVersion(P(stored).GetResourceVersion())
	return wanted, !same(P(stored), obj), nil
}

func same(a, b client.Object) bool {
	if slice, ok := a.(*discoveryv1.EndpointSlice); ok { // These are the largest, and change the most.
		return encoded.Alike(slice, b.(*discoveryv1.EndpointSlice))
	}
	return equality.Semantic.DeepEqual(a, b)
}

// Obstacle returns the Problem that keeps the Writer from writing to stored, or nil.
func (w *Writer[T, P]) Obstacle(stored *T) *problem.Problem {
	switch {
	case stored == nil:
		return nil
	case terminating[T, P](stored):
		return problem.New(v1alpha1.ReasonTerminating,
			"%s is being deleted and waits for the finalizer %s: it is made afresh once that is removed",
			describe(P(stored)), strings.Join(P(stored).GetFinalizers(), ", "))
	case !w.Owns(stored):
		return problem.New(v1alpha1.ReasonNameTaken,
			"%s belongs to someone else, since it lacks the label %s: delete it to let Atoll use the name",
			describe(P(stored)), w.owner)
	}
	return nil
}

// write applies rule 2: each request names the version that it was decided on.
func (w *Writer[T, P]) write(ctx context.Context, stored, wanted *T) (*T, error) {
	if err := kube.CheckLeaderLock(ctx); err != nil {
		return nil, err
	}
	var (
		obj  = P(wanted)
		verb string
		err  error
	)
	switch {
	case stored == nil:
		verb, err = "create", w.create(ctx, obj)
	case wanted == nil:
		obj = P(stored)
		verb, err = "delete", stale(w.cluster.Delete(ctx, obj, client.Preconditions{
			UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion()),
		}))
	default:
		verb, err = "update", stale(w.cluster.Update(ctx, obj))
	}
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil, errStale
	case apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err):
		return nil, rejection(ctx, verb+" "+describe(obj), err)
	case err != nil:
		return nil, fmt.Errorf("cannot %s %s: %w", verb, describe(obj), err)
	}
	log.FromContext(ctx).V(1).Info("Wrote", "verb", verb, "object", describe(obj))
	w.expect(client.ObjectKeyFromObject(obj), wanted)
	return wanted, nil
}

// stale recognizes the answers to an update or a delete of an outdated version.
func stale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errStale
	}
	return err
}

func terminating[T any, P kube.Object[T]](obj *T) bool { return P(obj).GetDeletionTimestamp() != nil }

func deepCopy[T any, P kube.Object[T]](obj *T) *T {
	if obj == nil {
		return nil
	}
	return P(obj).DeepCopyObject().(P)
}

func describe(obj client.Object) string {
	return kube.KindOf(obj) + " " + client.ObjectKeyFromObject(obj).String()
}
