package routing

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// MaxWeight is the most that a cluster's weight may be.
const MaxWeight = 999_999

// Weights split new connections among clusters. Their keys are the entries of a Preference. Nil splits by endpoints.
type Weights map[string]int

// ParseWeights reads a list such as "east=90,west=10". Spaces, letter case and empty entries do not matter.
func ParseWeights(text string) (Weights, error) {
	if len(text) > v1alpha1.MaxPreferenceLength {
		return nil, fmt.Errorf("it is longer than %d characters", v1alpha1.MaxPreferenceLength)
	}
	w := Weights{}
	for entry := range strings.SplitSeq(strings.ToLower(text), ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, number, _ := strings.Cut(entry, "=")
		name = strings.TrimSpace(name)
		weight, err := strconv.ParseUint(strings.TrimSpace(number), 10, 32)
		switch _, repeats := w[name]; {
		case name != others && names.ValidateLabel("entry", name) != nil:
			return nil, fmt.Errorf("%.64q is neither a cluster ID, local nor *", name)
		case err != nil || weight > MaxWeight:
			return nil, fmt.Errorf("%s has no whole number from 0 to %d", name, MaxWeight)
		case repeats:
			return nil, fmt.Errorf("it has %s twice", name)
		}
		w[name] = int(weight)
	}
	if len(w) == 0 {
		return nil, errors.New("it is empty")
	}
	return w, nil
}

// AnnotatedWeights is Annotated for Weights. A cluster that the set does not have takes nothing from the others.
func AnnotatedWeights(annotations map[string]string, key string, set *v1alpha1.ClusterSet) (Weights, *problem.Problem) {
	text, ok := annotations[key]
	if !ok {
		return nil, nil
	}
	w, err := ParseWeights(text)
	if err != nil {
		return nil, problem.New(v1alpha1.ReasonInvalidWeights,
			`%s=%.128q is ignored, since %v. An example of the form is "east=90,west=10"`, key, text, err)
	}
	_, unknown := splitKnown(slices.Sorted(maps.Keys(w)), set)
	if unknown == nil {
		return w, nil
	}
	return w, unknownMembers(v1alpha1.ReasonInvalidWeights, key, text, unknown)
}

func (w Weights) String() string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(w)) {
		entries = append(entries, name+"="+strconv.Itoa(w[name]))
	}
	return strings.Join(entries, ",")
}

// Of returns a cluster's weight in the member self. One that is not listed has none.
func (w Weights) Of(clusterID, self string) int {
	if weight, ok := w[local]; ok && clusterID == self {
		return weight
	}
	if weight, ok := w[clusterID]; ok {
		return weight
	}
	return w[others]
}

// Shared reports whether several of some clusters have a weight. Otherwise there is nothing to split.
func (w Weights) Shared(clusters []v1alpha1.Contributor, self string) bool {
	weighted := 0
	for _, c := range clusters {
		if w.Of(c.ClusterID, self) > 0 {
			weighted++
		}
	}
	return weighted > 1
}

// Moved returns the Weights that give a cluster some percent of what it and another have together.
// The other exporters keep their shares. With nil Weights, those count as equal.
func (w Weights) Moved(from, to string, percent int, exporters []string) (Weights, error) {
	isThird := func(id string) bool { return id != from && id != to }
	if _, hasLocal := w[local]; hasLocal && slices.ContainsFunc(exporters, isThird) {
		return nil, w.noShare(from, to)
	}
	moved, pair := Weights{}, 0
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append([]string{from, to}, exporters...)))) {
		weight := w.Of(id, "")
		if w == nil && slices.Contains(exporters, id) {
			weight = 1
		}
		if !isThird(id) {
			pair += weight
		} else if weight > 0 {
			moved[id] = weight
		}
	}
	if len(moved) == 0 {
		return Weights{from: 100 - percent, to: percent}, nil
	}

	scale := 1
	for pair*scale%100 != 0 {
		scale++
	}
	for id := range moved {
		moved[id] *= scale
	}
	moved[from], moved[to] = pair*scale/100*(100-percent), pair*scale/100*percent
	if pair == 0 || slices.Max(slices.Collect(maps.Values(moved))) > MaxWeight {
		return nil, w.noShare(from, to)
	}
	return moved, nil
}

func (w Weights) noShare(from, to string) error {
	return fmt.Errorf("other clusters export the Service too, and no share of %s and %s follows from %s=%q: "+
		"give each exporter a weight there by its ID", from, to, v1alpha1.AnnotationWeights, w)
}

// NeedProxy reports whether several entries have a weight.
func (w Weights) NeedProxy() bool {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(w)), func(weight int) bool { return weight == 0 })) > 1
}
