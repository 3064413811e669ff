package converge

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// createPatience is how long a reconcile waits for a create.
	createPatience = 2 * time.Second
	// slowFor is how long a slow create that failed is remembered. Meanwhile nobody waits for that object at all.
	slowFor = 5 * time.Minute
	// maxSlowCreates bounds the requests that are started with nobody waiting.
	maxSlowCreates = 64
)

var errSlow = errors.New("the API server is slow to answer, as when an admission webhook is down")

// WithoutSlowCreates makes a create fail once it is slow, so that it holds up no removal (rule 9).
// The request goes on. The caller must watch the kind, to learn if it succeeds after all.
func (w *Writer[T, P]) WithoutSlowCreates() *Writer[T, P] {
	w.impatient = true
	return w
}

func (w *Writer[T, P]) create(ctx context.Context, obj P) error {
	if !w.impatient {
		return w.cluster.Create(ctx, obj)
	}
	created := deepCopy[T, P](obj) // The request may outlive this call.
	err := w.cluster.slow.run(describe(obj), func() error { return w.cluster.Create(ctx, P(created)) })
	if err == nil {
		*obj = *created
	}
	return err
}

// slowCreates are those of one cluster, by their object.
type slowCreates struct {
	mu sync.Mutex
	// abandoned are under way, with nobody waiting.
	abandoned map[string]bool
	// failures has how each of those ended, if it failed.
	failures *cache.Expiring
}

func newSlowCreates() *slowCreates {
	return &slowCreates{abandoned: map[string]bool{}, failures: cache.NewExpiring()}
}

// run returns the result of create if that comes soon. Otherwise it returns how the last slow one failed, or errSlow.
func (s *slowCreates) run(name string, create func() error) error {
	patience, failure := createPatience, errSlow
	if last, wasSlow := s.failures.Get(name); wasSlow {
		patience, failure = 0, errors.New(last.(string))
	}
	s.mu.Lock()
	mayStart := !s.abandoned[name] && (patience > 0 || len(s.abandoned) < maxSlowCreates)
	s.mu.Unlock()
	if !mayStart {
		return failure
	}

	result := make(chan error, 1)
	go func() { result <- create() }()
	select {
	case err := <-result:
		return err
	case <-time.After(patience):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abandoned[name] = true
	go func() { s.finish(name, <-result) }()
	return failure
}

func (s *slowCreates) finish(name string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.abandoned, name)
	if client.IgnoreAlreadyExists(err) != nil {
		s.failures.Set(name, err.Error(), slowFor)
	} else {
		s.failures.Delete(name)
	}
}
