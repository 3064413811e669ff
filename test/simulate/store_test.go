package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	errUnreachable = errors.New("the API server is out of reach")
	errNoAnswer    = errors.New("the request has timed out")
)

// kind is the type of a pointer to an object.
type kind = reflect.Type

// objects are by their kind and their key. Each is replaced, and never changed.
type objects map[kind]map[client.ObjectKey]client.Object

func (o objects) clone() objects {
	cloned := objects{}
	for k, ofKind := range o {
		cloned[k] = maps.Clone(ofKind)
	}
	return cloned
}

func (o objects) apply(e event) {
	k := reflect.TypeOf(e.object)
	if o[k] == nil {
		o[k] = map[client.ObjectKey]client.Object{}
	}
	if e.deleted {
		delete(o[k], client.ObjectKeyFromObject(e.object))
	} else {
		o[k][client.ObjectKeyFromObject(e.object)] = e.object
	}
}

// Get implements half of client.Reader.
func (o objects) Get(_ context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	found := o[reflect.TypeOf(into)][key]
	if found == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	if len(opts) == 0 { // The only option that Atoll gives is to do without the copy.
		found = copyOf(found)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found).Elem())
	return nil
}

// one returns the object at key, or nil.
func one[T client.Object](o objects, key client.ObjectKey) T {
	found, _ := o[reflect.TypeFor[T]()][key].(T)
	return found
}

// every returns the objects of a kind, by name.
func every[T client.Object](o objects) (all []T) {
	for _, obj := range o[reflect.TypeFor[T]()] {
		all = append(all, obj.(T))
	}
	slices.SortFunc(all, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return all
}

func copyOf[T client.Object](obj T) T { return obj.DeepCopyObject().(T) }

type event struct {
	object  client.Object
	deleted bool
}

// store is an API server.
type store struct {
	name string
	// written is called after each write that has come through a connection.
	written func(event)
	// downUntil ends an outage, flakyUntil the loss of some requests and answers, and refusingUntil a ban on creates.
	downUntil, flakyUntil, refusingUntil time.Time

	// mu is for the writes that export.WriteInOrder makes side by side.
	mu       sync.Mutex
	objects  objects
	revision int
	// created goes on through a restore, so that no UID comes twice.
	created int
	caches  []*cache
}

func newStore(name string) *store { return &store{name: name, objects: objects{}} }

// put creates or replaces an object, with no checks, and fills in what an API server would.
func (s *store) put(obj client.Object) {
	if obj.GetUID() == "" {
		s.created++
		obj.SetUID(types.UID(fmt.Sprint(s.name, "-", s.created)))
		obj.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
		obj.SetGeneration(1)
	}
	if service, ok := obj.(*corev1.Service); ok && service.Spec.ClusterIP == "" {
		service.Spec.ClusterIP = fmt.Sprintf("10.96.%d.%d", s.created/256%256, s.created%256)
		service.Spec.ClusterIPs = []string{service.Spec.ClusterIP}
	}
	s.revision++
	obj.SetResourceVersion(strconv.Itoa(s.revision))
	s.publish(event{object: copyOf(obj)})
}

func (s *store) remove(obj client.Object) {
	s.revision++
	s.publish(event{object: obj, deleted: true})
}

func (s *store) publish(e event) {
	s.objects.apply(e)
	s.caches = slices.DeleteFunc(s.caches, func(c *cache) bool { return c.ended })
	for _, c := range s.caches {
		c.receive(e)
	}
}

// write is a create, an update or a delete, as an API server checks it.
func (s *store) write(verb string, obj client.Object) error {
	stored := s.objects[reflect.TypeOf(obj)][client.ObjectKeyFromObject(obj)]
	switch {
	case verb == "create" && stored != nil:
		return apierrors.NewAlreadyExists(schema.GroupResource{}, obj.GetName())
	case verb == "create" && lasts(s.refusingUntil):
		return apierrors.NewForbidden(schema.GroupResource{}, obj.GetName(), errors.New("a policy refuses it"))
	case verb == "create":
		s.put(obj)
	case stored == nil:
		return apierrors.NewNotFound(schema.GroupResource{}, obj.GetName())
	case stored.GetUID() != obj.GetUID() || stored.GetResourceVersion() != obj.GetResourceVersion():
		return apierrors.NewConflict(schema.GroupResource{}, obj.GetName(), errors.New("it has changed"))
	case verb == "delete":
		s.remove(stored)
	default:
		if !reflect.DeepEqual(specOf(stored), specOf(obj)) {
			obj.SetGeneration(stored.GetGeneration() + 1)
		}
		s.put(obj)
	}
	s.written(event{object: obj, deleted: verb == "delete"})
	return nil
}

func specOf(obj client.Object) any {
	if spec := reflect.ValueOf(obj).Elem().FieldByName("Spec"); spec.IsValid() {
		return spec.Interface()
	}
	return nil
}

// connection is the part of client.Client that package converge uses.
type connection struct {
	client.Client
	store *store
	// isCut may be nil.
	isCut func() bool
}

func (c connection) down() bool { return lasts(c.store.downUntil) || c.isCut != nil && c.isCut() }

func (c connection) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if c.down() {
		return errUnreachable
	}
	return c.store.objects.Get(ctx, key, into)
}

func (c connection) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	return c.send("create", obj)
}

func (c connection) Update(_ context.Context, obj client.Object, _ ...client.UpdateOption) error {
	return c.send("update", obj)
}

func (c connection) Delete(_ context.Context, obj client.Object, _ ...client.DeleteOption) error {
	return c.send("delete", obj)
}

func (c connection) Status() client.SubResourceWriter { return statusWriter{connection: c} }

type statusWriter struct {
	client.SubResourceWriter
	connection connection
}

func (w statusWriter) Update(_ context.Context, obj client.Object, _ ...client.SubResourceUpdateOption) error {
	return w.connection.send("update", obj)
}

// send takes its luck from the object's name and the time. Writes that
// are sent side by side then arrive in the same order in every replay.
func (c connection) send(verb string, obj client.Object) error {
	hash := fnv.New64a()
	fmt.Fprint(hash, obj.GetName(), time.Now().UnixNano())
	luck := hash.Sum64() >> 8
	time.Sleep(time.Duration(1 + luck%uint64(20*time.Millisecond)))

	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	flaky := lasts(c.store.flakyUntil)
	switch {
	case c.down():
		return errUnreachable
	case flaky && luck%3 == 0:
		return errNoAnswer
	case flaky && luck%3 == 1:
		return cmp.Or(c.store.write(verb, copyOf(obj)), errNoAnswer)
	}
	return c.store.write(verb, obj)
}
