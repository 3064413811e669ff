package records

import (
	"context"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// deleteCounter counts the deletes that the API server has taken. Every replica reaps each record and only one
// succeeds, so their counts add up to the records that expired.
type deleteCounter struct {
	client.Client
	deleted atomic.Int64
}

func (c *deleteCounter) Delete(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	err := c.Client.Delete(ctx, obj, options...)
	if err == nil {
		c.deleted.Add(1)
	}
	return err
}

// Reaped returns how many expired records this process has deleted.
func (s *Store) Reaped() int64 { return s.deletes.deleted.Load() }
