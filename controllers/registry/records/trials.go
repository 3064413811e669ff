package records

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
)

const (
	// trialTimeout is how long an owner waits for a renewal.
	trialTimeout = 2 * time.Second
	// trialsAtOnce is for each Namespace, so that a webhook which hangs in one holds up no other.
	trialsAtOnce = 16
)

// trials renews records as a dry run. That tells an owner who is silent from one whose renewals
// the API server refuses, which only the replica that the owner calls would see otherwise.
type trials struct {
	writer client.Writer

	mu          sync.Mutex
	byNamespace map[string]*trialQueue
}

type trialQueue struct {
	running chan struct{}
	// length counts the trials that run or wait.
	length int
}

// try returns the error that a renewal of the record would meet.
func (t *trials) try(ctx context.Context, e *v1alpha1.LeasedEndpoint) error {
	queue := t.join(e.Namespace)
	defer t.leave(e.Namespace)
	queue.running <- struct{}{}
	defer func() { <-queue.running }()

	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	renewed := e.DeepCopy()
	renewed.Spec.ExpiresAt = metav1.NewTime(time.Now().Add(e.TTL()))
	return t.writer.Update(ctx, renewed, client.DryRunAll)
}

func (t *trials) join(namespace string) *trialQueue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byNamespace[namespace] == nil {
		t.byNamespace[namespace] = &trialQueue{running: make(chan struct{}, trialsAtOnce)}
	}
	t.byNamespace[namespace].length++
	return t.byNamespace[namespace]
}

func (t *trials) leave(namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byNamespace[namespace].length--
	if t.byNamespace[namespace].length == 0 {
		delete(t.byNamespace, namespace)
	}
}
