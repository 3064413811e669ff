package routing

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/typo"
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

// Annotated returns the Preference under a key. One that does not parse is nil, like one that is absent.
//
// A cluster that the set does not have is left out, and the rest holds: it may have
// been removed. If nothing is left the result is nil, since "lcoal" must not end all traffic.
func Annotated(annotations map[string]string, key string, set *v1alpha1.ClusterSet) (Preference, *problem.Problem) {
	text, ok := annotations[key]
	if !ok {
		return nil, nil
	}
	all, err := ParsePreference(text)
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalidPreference,
			"%s=%.128q is ignored, since %v. %s", key, text, err, advice(text, set))
	}
	known, unknown := splitKnown(all, set)
	if unknown == nil {
		return known, nil
	}
	return known, unknownMembers(v1alpha1.ReasonInvalidPreference, key, text, unknown)
}

// advice follows the news that a preference does not parse.
func advice(text string, set *v1alpha1.ClusterSet) string {
	const example = `An example of the form is "local,west,*"`
	if len(text) > v1alpha1.MaxPreferenceLength {
		return example
	}
	var meant Preference
	for _, word := range words.FindAllString(text, -1) {
		entry := typo.Nearest(word, entriesOf(set))
		if entry == "" {
			return example
		}
		if !slices.Contains(meant, entry) {
			meant = append(meant, entry)
		}
	}
	if meant == nil {
		return example
	}
	return fmt.Sprintf("Did you mean %q?", meant)
}

var words = regexp.MustCompile(`[-\w]+|\*`)

// entriesOf returns those that mean something in a set.
func entriesOf(set *v1alpha1.ClusterSet) []string {
	return append(membership.ClusterIDs(set), local, others)
}

// splitKnown separates the entries that mean something in a set from the rest, which it quotes.
func splitKnown(entries []string, set *v1alpha1.ClusterSet) (known, unknown []string) {
	for _, entry := range entries {
		isMember := entry == set.Spec.ClusterID || membership.FindPeer(&set.Status, entry) != nil
		if entry == local || entry == others || isMember {
			known = append(known, entry)
		} else {
			unknown = append(unknown, strconv.Quote(entry)+typo.Hint(entry, entriesOf(set)))
		}
	}
	return known, unknown
}

func unknownMembers(reason, key, text string, unknown []string) *problem.Problem {
	return problem.New(reason,
		"%s=%.128q is followed only for the rest of its entries, since the set has no member %s: "+
			"correct that, or take it out", key, text, problem.Few(unknown, ", "))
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
