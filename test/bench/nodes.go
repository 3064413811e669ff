package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/figures"
)

const (
	servicesBesideNodes = 200
	// flat is the most that a cost may grow by, and still be within the noise.
	flat = 1.2
)

// measureNodes has a Node come and go in east, where no exported endpoint is in its range.
func measureNodes(ctx context.Context) error {
	fmt.Printf("\nA Node comes or goes, beside %d exported Services\n", servicesBesideNodes)
	return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
		if err := b.createBulk(ctx, servicesBesideNodes, bulkEndpoints); err != nil {
			return err
		}
		if _, err := b.exportMany(ctx, 0, servicesBesideNodes); err != nil {
			return err
		}
		var cpuMillis []float64
		present := 0
		for _, nodes := range []int{100, 1000} {
			add := func(i int) error { return b.east.Client.Create(ctx, worker(present+i)) }
			if err := each(nodes-present, add); err != nil {
				return err
			}
			present = nodes
			c, err := b.costOfEach(ctx, fmt.Sprint("nodes-", nodes), func(n int) error {
				if n%2 == 0 {
					return b.east.Client.Create(ctx, worker(nodes))
				}
				return b.east.Client.Delete(ctx, worker(nodes))
			})
			if err != nil {
				return err
			}
			fmt.Printf("  %4d Nodes   %5.1f ms of CPU   %4.1f requests   %5.1f reconciles\n",
				nodes, c.cpuSeconds*1000, c.requests, c.reconciles)
			cpuMillis = append(cpuMillis, c.cpuSeconds*1000)
		}
		record(figures.AtMost("A Node comes or goes, among 1,000 against 100",
			cpuMillis[1]/cpuMillis[0], flat, "%.2f times").
			Beside("%.0f ms of CPU against %.0f", cpuMillis[1], cpuMillis[0]))
		return nil
	})
}

// worker returns a Node that is no gateway candidate.
func worker(n int) *corev1.Node {
	node := &corev1.Node{}
	node.Name = fmt.Sprint("worker-", n)
	node.Spec.PodCIDRs = []string{fmt.Sprintf("10.%d.%d.0/24", 200+n/256, n%256)}
	node.Status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("172.20.%d.%d", n/256, n%256)},
	}
	return node
}
