package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// The entries of a Preference that are no cluster ID.
const (
	local  = "local"
	others = "*"
)

// unlisted is the place of a cluster that a Preference leaves out.
const unlisted = -1

// Preference is an order of clusters. Nil prefers none to another.
type Preference []string

// ParsePreference reads a list such as "local,west,*". Spaces, letter case and empty entries do not matter.
func ParsePreference(text string) (Preference, error) {
	if len(text) > v1alpha1.MaxPreferenceLength {
		return nil, fmt.Errorf("it is longer than %d characters", v1alpha1.MaxPreferenceLength)
	}
	var p Preference
	for entry := range strings.SplitSeq(strings.ToLower(text), ",") {
		entry = strings.TrimSpace(entry)
		switch {
		case entry == "":
			continue
		case entry != others && names.ValidateLabel("entry", entry) != nil:
			return nil, fmt.Errorf("%.64q is neither a cluster ID, local nor *", entry)
		case slices.Contains(p, entry):
			return nil, fmt.Errorf("it has %s twice", entry)
		}
		p = append(p, entry)
	}
	if p == nil {
		return nil, errors.New("it is empty")
	}
	return p, nil
}

// Annotated returns the Preference under a key. One that is mistyped is nil, like one that is absent.
// That includes a cluster which the set does not have: "lcoal" must not end all traffic.
func Annotated(annotations map[string]string, key string, set *v1alpha1.ClusterSet) (Preference, *problem.Problem) {
	text, ok := annotations[key]
	if !ok {
		return nil, nil
	}
	p, err := ParsePreference(text)
	for _, entry := range p {
		isMember := entry == set.Spec.ClusterID || membership.FindPeer(&set.Status, entry) != nil
		if entry != local && entry != others && !isMember {
			err = fmt.Errorf("the set has no member %q", entry)
		}
	}
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalidPreference,
			`%s=%.128q is ignored, since %v: write it as "local,west,*"`, key, text, err)
	}
	return p, nil
}

func (p Preference) String() string { return strings.Join(p, ",") }

// place returns a cluster's position in the list, or unlisted.
func (p Preference) place(clusterID, self string) int {
	if p == nil {
		return 0
	}
	matches := func(entry string) bool { return entry == clusterID || entry == local && clusterID == self }
	if i := slices.IndexFunc(p, matches); i >= 0 {
		return i
	}
	return slices.Index(p, others)
}
