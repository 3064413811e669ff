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

// fakeLock is a lock whose updates end as told.
type fakeLock struct {
	resourcelock.Interface
	err error
}

func (l *fakeLock) Update(context.Context, resourcelock.LeaderElectionRecord) error { return l.err }

func TestAReplicaWritesOnlyWhileItsLeaseLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		server := &fakeLock{}
		lock := &LeaderLock{Interface: server}
		record := resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 15}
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
