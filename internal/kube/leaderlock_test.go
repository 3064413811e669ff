package kube

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// answering is a lock whose updates end as told.
type answering struct {
	resourcelock.Interface
	err error
}

func (a *answering) Update(context.Context, resourcelock.LeaderElectionRecord) error { return a.err }

func TestAReplicaWritesOnlyWhileItsLeaseLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, server := NewWithT(t), &answering{}
		lock, record := &LeaderLock{Interface: server}, resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 15}
		ctx := lock.Context()
		<-time.After(time.Hour)
		g.Expect(CheckLeaderLock(ctx)).To(Succeed(), "a standby has no Lease to lose")

		g.Expect(lock.Update(ctx, record)).To(Succeed())
		<-time.After(14 * time.Second)
		g.Expect(CheckLeaderLock(ctx)).To(Succeed())

		server.err = errors.New("conflict")
		g.Expect(lock.Update(ctx, record)).NotTo(Succeed())
		<-time.After(2 * time.Second)
		g.Expect(CheckLeaderLock(ctx)).To(MatchError(ErrLeaderLockLost))
	})
}
