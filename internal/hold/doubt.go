package hold

// Doubt counts an owner's vouches from some moment on. The zero value begins now.
//
// The reader looks at the owner's Lease again and again. The first look that is
// sent after the doubt began sets the baseline. The first rise from there may
// have been prepared before the doubt; the second cannot have been, since an
// owner reads its Lease before it gathers what it wants.
type Doubt struct {
	asked, counting bool
	rises           int
}

// Look is called before a look at the Lease is sent.
func (d Doubt) Look() Doubt {
	d.asked = true
	return d
}

// Hear is called with the answer: how often the owner has vouched since the look before.
func (d Doubt) Hear(rises int) Doubt {
	if d.counting {
		d.rises = min(d.rises+rises, 2)
	}
	d.counting = d.asked
	return d
}

// Answered reports whether the owner's latest roster is younger than the doubt.
func (d Doubt) Answered() bool { return d.rises == 2 }
