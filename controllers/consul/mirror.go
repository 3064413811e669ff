package consul

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/consul/remote"
)

// mirror is the catalog as it was last read, with our own changes since.
type mirror struct {
	// Catalog is nil while nothing is known.
	*catalog.Catalog
	set string
	// stale is set if anyone may have changed it. Our own writes count too, so it is not read again before nextRead.
	stale    atomic.Bool
	nextRead time.Time
}

func (m *mirror) markStale() { m.stale.Store(true) }

// due returns how long until the catalog is to be read again, or zero if there is no need.
func (m *mirror) due() time.Duration {
	if !m.stale.Load() || m.Catalog == nil {
		return 0
	}
	return max(time.Until(m.nextRead), time.Millisecond)
}

// refresh reads the catalog if that is due, or if the last read does not cover some clusters.
func (m *mirror) refresh(ctx context.Context, consul *remote.Client, set string, clusterIDs []string) (err error) {
	began := time.Now()
	if due := m.stale.Load() && !began.Before(m.nextRead); !due && m.covers(set, clusterIDs) {
		return nil
	}
	m.stale.Store(false)
	m.Catalog, err = consul.Read(ctx, set, clusterIDs...)
	m.set = set
	// However large the catalog, reading it takes at most a fifth of the time.
	m.nextRead = began.Add(max(remote.Pace, 5*time.Since(began)))
	return err
}

// covers reports whether the last read was of a set, and asked about the nodes of some clusters.
func (m *mirror) covers(set string, clusterIDs []string) bool {
	return m.Catalog != nil && m.set == set && !slices.ContainsFunc(clusterIDs, func(id string) bool {
		_, asked := m.Nodes[catalog.NodeName(set, id)]
		return !asked
	})
}
