//go:build lab

// Package e2e tests Atoll as Pods, from its image and its manifests, on the lab's real nodes.
package e2e

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

var (
	ctx = context.Background()
	// l is the lab of the container that is running.
	l *lab.Lab
)

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	RunSpecs(t, "End to end")
}

// inALab gives an ordered container a lab of its own.
func inALab(o lab.Options) {
	failed := false
	BeforeAll(func(ctx context.Context) {
		var err error
		o.Dir, err = os.MkdirTemp("", "atoll-lab-")
		Expect(err).NotTo(HaveOccurred())
		l, err = lab.Up(ctx, o)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() {
			Expect(l.Down()).To(Succeed())
			if failed {
				fmt.Println("The logs are in", o.Dir)
			} else {
				Expect(os.RemoveAll(o.Dir)).To(Succeed())
			}
		})
	})
	JustAfterEach(func() { failed = failed || CurrentSpecReport().Failed() })
}

// try is for Eventually. The script is as a user would type it.
func try(script string) func() (string, error) {
	return func() (string, error) { return l.Shell(ctx, script) }
}

// sh runs a script, which must succeed.
func sh(script string) string {
	GinkgoHelper()
	printed, err := try(script)()
	Expect(err).NotTo(HaveOccurred())
	return printed
}

// kubectl runs it against a cluster, and it must succeed.
func kubectl(c *lab.Cluster, arguments string) string {
	GinkgoHelper()
	return sh("kubectl --context " + c.Name + " " + arguments)
}

// inWest runs a script in west's tools Pod.
func inWest(script string) func() (string, error) { return in(l.West, script) }

// on runs a script on a node, which must succeed.
func on(n *lab.Node, script string) string {
	GinkgoHelper()
	printed, err := n.Run(ctx, script)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

// fabric runs a script in the network between the nodes, which must succeed.
func fabric(script string) string {
	GinkgoHelper()
	printed, err := l.Fabric(ctx, script)
	Expect(err).NotTo(HaveOccurred())
	return printed
}

func expectHealthy(contexts ...string) {
	GinkgoHelper()
	for _, name := range contexts {
		Eventually(try("atollctl status --context " + name)).Should(Not(BeEmpty()))
	}
}
