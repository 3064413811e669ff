package leadercache

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
)

const (
	// pollsPerHeartbeat is how often the Leases are read while anything waits for an owner.
	pollsPerHeartbeat = 3
	// longestPause bounds the time between two polls, since a long lease may be shortened meanwhile.
	longestPause = 4 * time.Second
)

// PollLeases reads the members' Leases for the withdrawal protocol, until the Cache ends.
func (c *Cache) PollLeases() {
	for c.Err() == nil {
		set, _ := clusterset.Leader(c.ctx, c, c.Namespace) // Without one the defaults do.
		settings := kube.OrNew(set).Spec.Settings
		if c.reader.BeforePoll() {
			c.poll(settings)
		}
		c.refreshCheckpoint()
		select {
		case <-c.Done():
		case <-time.After(min(wait.Jitter(settings.Heartbeat()/pollsPerHeartbeat, 0.1), longestPause)):
		}
	}
}

// poll ignores a failure: the reader notices the gap, and the next poll comes soon.
func (c *Cache) poll(settings v1alpha1.Settings) {
	var leases coordinationv1.LeaseList
	err := c.Direct.List(c.ctx, &leases, client.InNamespace(c.Namespace), client.HasLabels{v1alpha1.LabelClusterID})
	if err == nil {
		c.reader.AfterPoll(leases.Items, settings)
	}
}

// Judge gives a reconcile its verdicts on exports, with what PollLeases has learnt. The Cache may be nil.
func (c *Cache) Judge(waiter withdrawal.Waiter) withdrawal.Judge {
	if c == nil {
		return withdrawal.Judge{}
	}
	return withdrawal.Judge{Reader: c.reader, Waiter: waiter}
}
