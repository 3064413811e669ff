package consul

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/consul/remote"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// DryRun prints what a sync would do.
// Like one that has just started, it first waits for the owners to confirm what is retained.
func DryRun(ctx context.Context, config *rest.Config, o Options, out, progress io.Writer) error {
	p := newPlanner(config, o)
	cache, leader, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer cache.Close()
	next, err := p.plan(ctx, cache, leader, enqueue.Callback{})
	if timeout := 2 * leader.Spec.Lease(); err == nil && next.Retained > 0 {
		fmt.Fprintf(progress, "Waiting up to %s for the members to confirm their exports...\n", timeout)
		// To time out is no failure: what is still retained then is counted below.
		_ = wait.PollUntilContextTimeout(ctx, time.Second, timeout, false, func(context.Context) (bool, error) {
			p.mirror.forget()
			next, err = p.plan(ctx, cache, leader, enqueue.Callback{})
			return next.Retained == 0, err
		})
	}
	if err := errors.Join(err, cache.Err()); err != nil {
		return err
	}
	printChanges(out, next.changes)
	for _, cause := range next.Problems {
		fmt.Fprintf(out, "not synced: %s\n", cause)
	}
	fmt.Fprintf(out, "%d changes would be made, for %d instances. %d Services are retained.\n",
		len(next.changes), len(next.Own()), next.Retained)
	return nil
}

// SetName returns the name of the set that is led from a Namespace.
func SetName(ctx context.Context, config *rest.Config, namespace string) (string, error) {
	cache, leader, err := newPlanner(config, Options{Namespace: namespace}).connect(ctx)
	if err != nil {
		return "", err
	}
	cache.Close()
	return leader.Name, nil
}

// Purge removes all of a set's nodes and instances from the catalog.
func Purge(ctx context.Context, consul *remote.Client, set string, dryRun bool, out io.Writer) error {
	if err := names.ValidateLabel("name of the set", set); err != nil {
		return err
	}
	existing, err := consul.Read(ctx, set)
	if err != nil {
		return err
	}
	if len(existing.Nodes) == 0 {
		fmt.Fprintf(out, "Consul has no node of the set %s, or the ACL token may read none.\n", set)
		return nil
	}
	changes, _ := existing.Plan(catalog.New(set)) // Nothing is wanted, so nothing is in the way.
	if dryRun {
		printChanges(out, changes)
		fmt.Fprintf(out, "%d changes would be made.\n", len(changes))
		return nil
	}
	outcome, err := consul.Apply(ctx, existing, changes)
	printChanges(out, outcome.Done)
	fmt.Fprintf(out, "%d changes were made.\n", len(outcome.Done))
	switch refusal := problem.Join(outcome.Refusals...); {
	case refusal != nil:
		return refusal
	case len(outcome.Stale) > 0:
		return errors.New("the catalog changed meanwhile: stop every sync of this set, and run this again")
	}
	return err
}

func (p *planner) connect(ctx context.Context) (*leadercache.Cache, *v1alpha1.ClusterSet, error) {
	p.sources()
	cache, err := p.caches.Connect(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the leader (%w): check --kubeconfig and --namespace", err)
	}
	leader, err := leaderOf(ctx, cache)
	if leader == nil {
		cache.Close()
		return nil, nil, errors.Join(err,
			fmt.Errorf("no set is led from Namespace %s: check --kubeconfig and --namespace", p.Namespace))
	}
	return cache, leader, nil
}

func printChanges(out io.Writer, changes []catalog.Change) {
	for _, change := range changes {
		fmt.Fprintln(out, change)
	}
}
