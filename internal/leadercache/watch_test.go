package leadercache

import (
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

func TestAWatchResumesFromNoLaterThanItsCheckpoint(t *testing.T) {
	g := NewWithT(t)
	c, err := Dial(t.Context(), &rest.Config{}, "atoll-leader") // It sends nothing.
	g.Expect(err).NotTo(HaveOccurred())
	conn, w := c.conn.Load(), &lastingWatch{cache: c}
	event := func(kind watch.EventType, revision string, annotations map[string]string) error {
		meta := metav1.ObjectMeta{Name: "east", UID: "east", ResourceVersion: revision, Annotations: annotations}
		return w.advance(conn, watch.Event{Type: kind, Object: &coordinationv1.Lease{ObjectMeta: meta}})
	}
	noCheckpoint := func() error {
		_, err := c.history.checkpoint()
		return err
	}

	g.Expect(event(watch.Added, "7", nil)).To(Succeed())
	g.Expect(w.position).To(BeEmpty(), "the streaming list is not complete")
	g.Expect(event(watch.Bookmark, "9", map[string]string{metav1.InitialEventsAnnotationKey: "true"})).To(Succeed())
	g.Expect(w.position).To(Equal("9"))
	g.Expect(noCheckpoint()).To(MatchError(errNoCheckpoint))

	g.Expect(event(watch.Modified, "10", nil)).To(Succeed())
	g.Expect(event(watch.Bookmark, "20", nil)).To(Succeed())
	g.Expect(w.position).To(Equal("10"))
	g.Expect(c.history.checkpoint()).To(WithTransform(revisionOf, Equal("10")))

	c.history.expectDeletion("east")
	g.Expect(noCheckpoint()).To(MatchError(errNoCheckpoint), "nothing shows yet that the deletion is stored")
	g.Expect(event(watch.Deleted, "21", nil)).To(Succeed())
	g.Expect(noCheckpoint()).To(MatchError(errNoCheckpoint))
	g.Expect(event(watch.Added, "22", nil)).To(Succeed())
	g.Expect(noCheckpoint()).To(Succeed())

	conn.sockets.Store(2)
	g.Expect(event(watch.Modified, "23", nil)).To(Succeed())
	g.Expect(noCheckpoint()).To(MatchError(errSeveralSockets))

	conn.end()
	g.Expect(event(watch.Modified, "24", nil)).To(MatchError(ErrDisconnected))
	g.Expect(w.position).To(Equal("23"), "an event that comes late is asked for again")
}

func revisionOf(point checkpoint) string { return point.revision }
