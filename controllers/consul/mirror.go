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
	// doubted is set if anyone may have changed it. Our own writes count too, so it is not read again before rested.
	doubted atomic.Bool
	rested  time.Time
}

func (m *mirror) doubt() { m.doubted.Store(true) }

func (m *mirror) forget() { m.Catalog = nil }

// due returns how long until the catalog is to be read again, or zero if there is no need.
func (m *mirror) due() time.Duration {
	if !m.doubted.Load() || m.Catalog == nil {
		return 0
	}
	return max(time.Until(m.rested), time.Millisecond)
}

// refresh reads the catalog if that is due, or if it has not been asked about the node of one of some clusters.
func (m *mirror) refresh(ctx context.Context, consul *remote.Client, set string, clusterIDs []string) (err error) {
	unasked := func(id string) bool {
		_, asked := m.Nodes[catalog.NodeName(set, id)]
		return !asked
	}
	began := time.Now()
	if m.Catalog != nil && m.set == set && !slices.ContainsFunc(clusterIDs, unasked) && (!m.doubted.Load() || began.Before(m.rested)) {
		return nil
	}
	m.doubted.Store(false)
	m.Catalog, err = consul.Read(ctx, set, clusterIDs...)
	// However large the catalog, reading it takes at most a fifth of the time.
	m.set, m.rested = set, began.Add(max(remote.Pace, 5*time.Since(began)))
	return err
}
