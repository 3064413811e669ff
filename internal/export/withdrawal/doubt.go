package withdrawal

// ConfirmationWait counts an owner's vouches from some moment on. The zero value begins now.
//
// The reader looks at the owner's Lease again and again. The first look that is
// sent after the doubt began sets the baseline. The first rise from there may
// have been prepared before the doubt; the second cannot have been, since an
// owner reads its Lease before it gathers what it wants.
type ConfirmationWait struct {
	asked, counting bool
	rises           int
}

// BeforePoll is called before a look at the Lease is sent.
func (d ConfirmationWait) BeforePoll() ConfirmationWait {
	d.asked = true
	return d
}

// AfterPoll is called with the answer: how often the owner has vouched since the look before.
func (d ConfirmationWait) AfterPoll(rises int) ConfirmationWait {
	if d.counting {
		d.rises = min(d.rises+rises, 2)
	}
	d.counting = d.asked
	return d
}

// Over reports whether the owner's latest roster is younger than the doubt.
func (d ConfirmationWait) Over() bool { return d.rises == 2 }
