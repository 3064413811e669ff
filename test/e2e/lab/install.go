//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"
)

// Install makes the clusters a set named prod, with the commands that a user would type.
func (l *Lab) Install(ctx context.Context) error {
	if _, err := l.Shell(ctx, fmt.Sprintf(`
		atollctl --context leader deploy leader --image %s --timeout 5m
		atollctl --context leader init --clusterset prod --cluster-id leader`, AtollImage)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range l.Members() {
		group.Go(func() error { return c.join(ctx) })
	}
	return group.Wait()
}

// RebuildLeader replaces the leader by a cluster with an empty disk and a new CA, and has every member join that.
func (l *Lab) RebuildLeader(ctx context.Context) error {
	if err := l.WipeLeader(ctx); err != nil {
		return err
	}
	return l.Install(ctx)
}

// WipeLeader is RebuildLeader without the install.
func (l *Lab) WipeLeader(ctx context.Context) error {
	node := l.Leader.Nodes[0]
	if err := errors.Join(node.PowerOff(), os.RemoveAll(node.path("lib"))); err != nil {
		return err
	}
	if err := l.Leader.start(ctx); err != nil {
		return err
	}
	_, err := l.Shell(ctx, `rm "$TMPDIR"/*.join.yaml`)
	return err
}

// join makes the cluster a member, and waits until it resolves the set's names.
func (c *Cluster) join(ctx context.Context) error {
	if err := c.labelGatewayCandidates(ctx); err != nil {
		return err
	}
	var deployFlags, joinFlags string
	if c.Lab.Paths != "" {
		deployFlags = "--paths " + c.Lab.Paths
	}
	if c.Lab.Flat() {
		joinFlags = "--network flat"
	}
	script := fmt.Sprintf(`
		atollctl --context %[1]s deploy member --image %[2]s --timeout 5m %[3]s
		atollctl --context leader create membertoken %[1]s --output-file "$TMPDIR/%[1]s.join.yaml"
		atollctl --context %[1]s join -f "$TMPDIR/%[1]s.join.yaml" %[4]s
		atollctl --context %[1]s deploy dns --patch-corefile --timeout 5m`, c.Name, AtollImage, deployFlags, joinFlags)
	if _, err := c.Lab.Shell(ctx, script); err != nil {
		return err
	}
	return c.AwaitZone(ctx, "clusterset.local")
}

func (c *Cluster) labelGatewayCandidates(ctx context.Context) error {
	for _, n := range c.Nodes {
		if !n.GatewayCandidate() {
			continue
		}
		script := fmt.Sprintf("kubectl --context %s label --overwrite node %s atoll.dev/gateway=true", c.Name, n.Name)
		if _, err := c.Lab.Shell(ctx, script); err != nil {
			return err
		}
	}
	return nil
}
