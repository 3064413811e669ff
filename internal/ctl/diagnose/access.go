package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
)

// The hop from an export to those who may call it.

// readAccess fills in who may call each exporter. Its own context knows better than the leader.
func (t *trace) readAccess(ctx context.Context) {
	for _, m := range t.members {
		if m.export != nil {
			t.exports = append(t.exports, status.AccessOf(m.member, m.export))
		}
	}
	if t.leader == nil {
		return
	}
	published, _ := status.AccessAtLeader(ctx, t.leader, t.leader.leader, t.key.Namespace) // The hop "leader" tells.
	for _, a := range published {
		sameExporter := func(known status.Access) bool { return known.Exporter == a.Exporter }
		if a.Name == t.key.Name && !slices.ContainsFunc(t.exports, sameExporter) {
			t.exports = append(t.exports, a)
		}
	}
}

func (t *trace) isRestricted(*member) bool {
	return slices.ContainsFunc(t.exports, func(a status.Access) bool { return a.Rule != "" })
}

// refusalsOf names each exporter that does not admit a member, with its rule.
func (t *trace) refusalsOf(m *member) (refusals []string) {
	for _, a := range t.exports {
		if slices.Contains(a.Refused, m.id) {
			refusals = append(refusals, fmt.Sprintf("%s does not admit %s, by %s", a.Exporter, m.id, a.Rule))
		}
	}
	return refusals
}

// isShutOut reports whether the rules are why a member has no import.
func (t *trace) isShutOut(m *member) bool {
	return m.imported == nil && len(t.exports) > 0 && len(t.refusalsOf(m)) == len(t.exports)
}

func (t *trace) access(_ context.Context, m *member) Finding {
	refusals := strings.Join(t.refusalsOf(m), "; ")
	switch {
	case t.isShutOut(m):
		return broken("%s: if it should call, add it to %s on the ServiceExport there",
			refusals, v1alpha1.AnnotationExportTo)
	case refusals != "":
		return fine("it calls only the other exporters: %s", refusals)
	}
	return fine("admitted")
}
