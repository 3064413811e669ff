package withdrawal

import (
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/membership"
)

// Judge gives one reconcile its verdicts. Where an owner could still change an answer, Waiter is enqueued when it does.
type Judge struct {
	// Reader is nil while the leader is out of reach. Nothing is known then, so nothing is dropped.
	Reader *Reader
	Waiter Waiter
}

// Export returns the verdict on an owner's shard or ClusterInfo. It fills in Facts.FromInitialList.
func (j Judge) Export(clusterID, name string, facts Facts) Verdict {
	verdict := j.decide(clusterID, name, facts)
	if verdict == Use && export.Validate(facts.Export) != nil {
		return Retain // The leader is about to refuse it.
	}
	return verdict
}

// decide is Decide, with all that the Reader knows.
func (j Judge) decide(clusterID, name string, facts Facts) Verdict {
	r := j.Reader
	if r == nil {
		return Decide(facts, NoAnswer)
	}
	facts.FromInitialList = r.initial.hasExport(facts.Export)

	r.mu.Lock()
	defer r.mu.Unlock()
	o := r.owner(clusterID)
	wait := o.sinceConnect
	if facts.Export == nil {
		wait = o.noteAbsence(name, r.polls)
	} else {
		delete(o.absences, name)
	}

	asked := false
	verdict := Decide(facts, func() OwnerState {
		asked = true
		return OwnerState{Confirmed: wait.Over(), Wants: o.latest.Wants(name), Silent: o.wasSilent}
	})
	if asked && verdict == Retain {
		o.waiters.Insert(j.Waiter)
	}
	return verdict
}

// noteAbsence returns the wait for an absent export, which begins with the first call.
func (o *owner) noteAbsence(name string, polls int) ConfirmationWait {
	if o.absences[name] == nil {
		o.absences[name] = &absence{}
	}
	o.absences[name].askedAt = polls
	return o.absences[name].wait
}

// ownerOf returns what is known of the owner of an export, which may be nil. Only what the initial list
// showed needs its owner's confirmation: anything else counts as Confirmed.
func (j Judge) ownerOf(published *v1alpha1.ResourceExport) OwnerState {
	r := j.Reader
	if r == nil || !r.initial.hasExport(published) {
		return OwnerState{Confirmed: true}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	o := r.owner(published.Spec.ClusterID)
	if !o.sinceConnect.Over() {
		o.waiters.Insert(j.Waiter)
	}
	return OwnerState{Confirmed: o.sinceConnect.Over(), Silent: o.wasSilent}
}

// FromInitialList reports whether a member has been in its state since the initial list. It needs a Reader.
func (j Judge) FromInitialList(member *v1alpha1.MemberCluster) bool {
	return j.Reader.initial.hasMember(member)
}

// Liveness tells whether a member heartbeats, as far as the polls have shown. It needs a Reader.
func (j Judge) Liveness(clusterID string) membership.Liveness {
	j.Reader.mu.Lock()
	defer j.Reader.mu.Unlock()
	o := j.Reader.owner(clusterID)
	o.waiters.Insert(j.Waiter)
	return j.Reader.currentLiveness(o)
}
