package withdrawal

// risesNeeded is how often the counter must rise before the roster is sure to be younger than the wait. The first rise
// may have been prepared before the wait began. The second cannot have been, since an owner reads its Lease before it
// gathers what it wants.
const risesNeeded = 2

// ConfirmationWait counts an owner's confirmations from some moment on. The zero value begins now.
//
// The first poll that is sent after that moment sets the baseline, and rises count from there.
type ConfirmationWait struct {
	pollSent, hasBaseline bool
	rises                 int
}

// BeforePoll is called before a poll of the Lease is sent.
func (w ConfirmationWait) BeforePoll() ConfirmationWait {
	w.pollSent = true
	return w
}

// AfterPoll is called with the answer: how often the owner has confirmed since the poll before.
func (w ConfirmationWait) AfterPoll(rises int) ConfirmationWait {
	if w.hasBaseline {
		w.rises = min(w.rises+rises, risesNeeded)
	}
	w.hasBaseline = w.pollSent
	return w
}

// Over reports whether the owner's latest roster is younger than the wait.
func (w ConfirmationWait) Over() bool { return w.rises == risesNeeded }
