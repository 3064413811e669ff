// Package verify starts Pods in some members, and finds out whether they reach each other.
// It removes all that it makes, and only atollctl may import it.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
)

// Options describe a run.
type Options struct {
	// Clients are by the name of their context.
	Clients map[string]client.Client
	// Namespace is Atoll's. PodNamespace is where the Pods run; the default is a new one.
	Namespace, PodNamespace string
	// Image is Atoll's. The default is that of each member's controller.
	Image string
	// Out gets the progress.
	Out io.Writer
}

// Check is one thing that a Pod tried. It is part of the JSON of `atollctl verify`.
type Check struct {
	From     string `json:"from"`
	FromNode string `json:"fromNode"`
	// FromGateway is set if that Node is the gateway.
	FromGateway bool   `json:"fromGateway"`
	To          string `json:"to"`
	// Path is the one between the two members.
	Path v1alpha1.Path `json:"path"`
	// Kind is Pod, ClusterSetIP, DNS or Bulk.
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// Failure is empty if it passed.
	Failure string `json:"failure,omitempty"`
}

// The values of Check.Kind.
const (
	kindPod          = "Pod"
	kindClusterSetIP = "ClusterSetIP"
	kindDNS          = "DNS"
	kindBulk         = "Bulk"
)

// Run makes every check, and removes what it made, also when ctx ends.
func Run(ctx context.Context, o Options) (checks []Check, err error) {
	members, err := newMembers(ctx, o, "atoll-verify-"+rand.String(5))
	if err != nil {
		return nil, err
	}
	defer func() {
		fmt.Fprintln(o.Out, "Cleaning up...")
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		for _, m := range members {
			err = errors.Join(err, m.cleanUp(ctx))
		}
	}()
	fmt.Fprintf(o.Out, "Starting servers in Namespace %s...\n", members[0].namespace)
	if err := each(ctx, members, func(ctx context.Context, m *member) error { return m.serve(ctx) }); err != nil {
		return nil, err
	}
	fmt.Fprintln(o.Out, "Calling them...")
	err = each(ctx, members, func(ctx context.Context, m *member) error { return m.call(ctx, members) })
	for _, m := range members {
		checks = append(checks, m.checks...)
	}
	return checks, err
}

// each runs do in all members side by side, and stops at the first error.
func each(ctx context.Context, members []*member, do func(context.Context, *member) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, m := range members {
		group.Go(func() error {
			if err := do(ctx, m); err != nil {
				return fmt.Errorf("in %s: %w", m.id, err)
			}
			return nil
		})
	}
	return group.Wait()
}
