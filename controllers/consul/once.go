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

// DryRun prints what a sync would do. Like one that has just started, it first waits for the owners' word on what is held.
func DryRun(ctx context.Context, config *rest.Config, o Options, out, progress io.Writer) error {
	p := newPlanner(config, o)
	v, leader, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer v.Close()
	next, err := p.plan(ctx, v, leader, enqueue.Callback{})
	if patience := 2 * leader.Spec.Lease(); err == nil && next.Held > 0 {
		fmt.Fprintf(progress, "Waiting up to %s for the members to vouch for their exports...\n", patience)
		_ = wait.PollUntilContextTimeout(ctx, time.Second, patience, false, func(context.Context) (bool, error) { // What is held then is told below.
			p.mirror.doubt()
			next, err = p.plan(ctx, v, leader, enqueue.Callback{})
			return next.Held == 0, err
		})
	}
	if err := errors.Join(err, v.Err()); err != nil {
		return err
	}
	printChanges(out, next.changes)
	for _, obstacle := range next.Problems {
		fmt.Fprintf(out, "not synced: %s\n", obstacle)
	}
	fmt.Fprintf(out, "%d changes would be made, for %d instances. %d Services are held.\n", len(next.changes), len(next.Own()), next.Held)
	return nil
}

// SetName returns the name of the set that is led from a Namespace.
func SetName(ctx context.Context, config *rest.Config, namespace string) (string, error) {
	v, leader, err := newPlanner(config, Options{Namespace: namespace}).connect(ctx)
	if err != nil {
		return "", err
	}
	v.Close()
	return leader.Name, nil
}

// Purge removes all of a set's from the catalog.
func Purge(ctx context.Context, consul *remote.Client, set string, dryRun bool, out io.Writer) error {
	if err := names.ValidateLabel("name of the set", set); err != nil {
		return err
	}
	standing, err := consul.Read(ctx, set)
	if err != nil {
		return err
	}
	if len(standing.Nodes) == 0 {
		fmt.Fprintf(out, "Consul has no node of the set %s, or the ACL token may read none.\n", set)
		return nil
	}
	changes, _ := standing.Plan(catalog.New(set)) // Nothing is wanted, so nothing is in the way.
	if dryRun {
		printChanges(out, changes)
		fmt.Fprintf(out, "%d changes would be made.\n", len(changes))
		return nil
	}
	outcome, err := consul.Apply(ctx, standing, changes)
	printChanges(out, outcome.Done)
	fmt.Fprintf(out, "%d changes were made.\n", len(outcome.Done))
	switch refusal := problem.Join(outcome.Refusals...); {
	case refusal != nil:
		return refusal
	case outcome.Stale:
		return errors.New("the catalog changed meanwhile: stop every sync of this set, and run this again")
	}
	return err
}

func (p *planner) connect(ctx context.Context) (*leadercache.Cache, *v1alpha1.ClusterSet, error) {
	p.sources()
	v, err := p.home.Connect(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the leader (%w): check --kubeconfig and --namespace", err)
	}
	leader, err := leaderOf(ctx, v)
	if leader == nil {
		v.Close()
		return nil, nil, errors.Join(err, fmt.Errorf("no set is led from Namespace %s: check --kubeconfig and --namespace", p.Namespace))
	}
	return v, leader, nil
}

func printChanges(out io.Writer, changes []catalog.Change) {
	for _, change := range changes {
		fmt.Fprintln(out, change)
	}
}
