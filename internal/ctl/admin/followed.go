package admin

import (
	"context"
	"errors"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
)

// notFollowed returns how a member falls short of a change, as in "has not acted", or "" if it does not.
type notFollowed func(clusterID string, followed membership.Followed) string

// roll is who has acted on a change.
type roll struct {
	// pending has a clause for each Ready member that has not.
	pending []string
	// unreachable and mute are the members that cannot say.
	unreachable, mute []string
}

// awaitMembers waits until every Ready member says on its Lease that it has acted. It names those that cannot say.
func (a Admin) awaitMembers(ctx context.Context, leader client.Reader, namespace string, check notFollowed) error {
	var last roll
	err := a.await(ctx, "every Ready member to follow", func(ctx context.Context) (_ string, err error) {
		last, err = callRoll(ctx, leader, namespace, check)
		if len(last.pending) == 0 {
			return "", err
		}
		return strings.Join(last.pending, "; ") + ". The change stays: run `atollctl status` there", err
	})
	if len(last.unreachable) > 0 {
		a.sayf("Not waited for: %s. A member that is Unreachable follows when it reconnects.",
			strings.Join(last.unreachable, ", "))
	}
	if len(last.mute) > 0 {
		a.sayf("Not waited for: %s. A member of an older release does not say what it has done: "+
			"check with `atollctl get services -A` there.", strings.Join(last.mute, ", "))
	}
	return err
}

func callRoll(ctx context.Context, leader client.Reader, namespace string, check notFollowed) (r roll, _ error) {
	var members v1alpha1.MemberClusterList
	var leases coordinationv1.LeaseList
	here := client.InNamespace(namespace)
	if err := errors.Join(leader.List(ctx, &members, here), leader.List(ctx, &leases, here)); err != nil {
		return r, err
	}
	byMember := map[string]coordinationv1.Lease{}
	for _, lease := range leases.Items {
		byMember[lease.Name] = lease
	}
	for _, member := range members.Items {
		followed, says := membership.FollowedOn(new(byMember[member.Name]))
		switch id := member.Name; {
		case member.Status.State == v1alpha1.MemberUnreachable:
			r.unreachable = append(r.unreachable, id)
		case member.Status.State != v1alpha1.MemberReady:
		case !says:
			r.mute = append(r.mute, id)
		default:
			if shortfall := check(id, followed); shortfall != "" {
				r.pending = append(r.pending, id+" "+shortfall)
			}
		}
	}
	return r, nil
}
