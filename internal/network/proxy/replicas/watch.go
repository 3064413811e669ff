package replicas

import "slices"

// Watch is one replica's part in finding dead siblings.
type Watch struct {
	// Self is its name.
	Self string
	// NewIncarnation returns a text that no replica has had.
	NewIncarnation func() string

	incarnation string
	linked      []string
	lost        []string
}

// Look returns the Incarnation and the Lost of its Report, given the names of the siblings that answer it now.
//
// A sibling is given up once, when its link ends. So two that are alive and cannot reach each other come to rest.
// It repeats whom others have given up, so that the news outlasts the replica that brought it.
func (w *Watch) Look(all Replicas, linked []string) (incarnation string, lost []string) {
	if w.incarnation == "" || all.Lost(w.incarnation) {
		w.incarnation = w.NewIncarnation()
	}
	for name, sibling := range all {
		justLost := slices.Contains(w.linked, name) && !slices.Contains(linked, name)
		wasLost := slices.Contains(w.lost, sibling.Incarnation) || all.Lost(sibling.Incarnation)
		if name != w.Self && (justLost || wasLost) {
			lost = append(lost, sibling.Incarnation)
		}
	}
	slices.Sort(lost)
	w.linked, w.lost = linked, lost
	return w.incarnation, lost
}

// Covered reports whether each peer that a draining replica reaches has a link to one that stays.
// A load balancer may send an outbound-only peer to the draining one for a while yet.
// If none stays, there is nothing to wait for.
func Covered(all Replicas, draining string) bool {
	staying := all.Serving().where(func(r Report) bool { return !r.Draining })
	delete(staying, draining)
	for _, peer := range all[draining].Linked {
		if down, known := staying.Reach(peer); len(staying) > 0 && (down != nil || !known) {
			return false
		}
	}
	return true
}
