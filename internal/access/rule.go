// Package access decides who may call an exported Service. It imports no client.
//
// Whoever enforces a Rule reads it from the member's own objects, with Of. So it needs neither the leader nor the
// member's controller. The controller only notes the last good Rule in a condition, and tells importers the result.
package access

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/membership"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/typo"
)

// The entries of a list that are no caller's name.
const (
	// Local is the exporter's own cluster, which is admitted anyway. Alone, it admits no other.
	Local = "local"
	// Everyone admits every member, and the Consul sync.
	Everyone = "*"
)

// Rule admits those who are listed, and those who are selected. A nil Rule admits everyone.
type Rule struct {
	// Listed is in order.
	Listed []string
	// Selector is nil if it selects nobody.
	Selector labels.Selector
}

// ParseList reads a list such as "west, north". Spaces, letter case, repeats and empty entries do not matter.
func ParseList(text string) (listed []string, _ error) {
	if len(text) > v1alpha1.MaxAccessLength {
		return nil, fmt.Errorf("it is longer than %d characters", v1alpha1.MaxAccessLength)
	}
	for entry := range strings.SplitSeq(strings.ToLower(text), ",") {
		entry = strings.TrimSpace(entry)
		switch {
		case entry == "":
		case entry == Everyone, entry == v1alpha1.ConsulCaller, names.ValidateLabel("entry", entry) == nil:
			listed = append(listed, entry)
		default:
			return nil, fmt.Errorf("%.64q is no cluster ID, and only commas separate those", entry)
		}
	}
	if listed == nil {
		return nil, errors.New(`it is empty, which could mean no other cluster ("local") or all ("*")`)
	}
	slices.Sort(listed)
	return slices.Compact(listed), nil
}

// ParseSelector reads a label selector as kubectl takes it.
func ParseSelector(text string) (labels.Selector, error) {
	if len(text) > v1alpha1.MaxAccessLength {
		return nil, fmt.Errorf("it is longer than %d characters", v1alpha1.MaxAccessLength)
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("it is no label selector (%.200w)", err)
	}
	if selector.Empty() {
		return nil, errors.New("it is empty, which could mean no other cluster or all")
	}
	return selector, nil
}

// Of returns the Rule that holds for a ServiceExport, which may be nil, and tells of an annotation that is mistyped.
// In place of that one, its last good value holds or, with none, it admits nobody. The other is followed as it is.
func Of(export *mcs.ServiceExport) (*Rule, *problem.Problem) {
	if export == nil {
		return nil, nil
	}
	list, hasList := export.Annotations[v1alpha1.AnnotationExportTo]
	selector, hasSelector := export.Annotations[v1alpha1.AnnotationExportToSelector]
	if !hasList && !hasSelector {
		return keptDespiteTypo(export)
	}
	var rule Rule
	var badList, badSelector *problem.Problem
	if hasList {
		rule.Listed, badList = orLastGood(export, v1alpha1.AnnotationExportTo, list, ParseList)
	}
	if hasSelector {
		rule.Selector, badSelector = orLastGood(export, v1alpha1.AnnotationExportToSelector, selector, ParseSelector)
	}
	return &rule, problem.Join(badList, badSelector)
}

// keptDespiteTypo returns the last good Rule of an export whose annotation may have been renamed by mistake.
func keptDespiteTypo(export *mcs.ServiceExport) (*Rule, *problem.Problem) {
	if meta.FindStatusCondition(export.Status.Conditions, v1alpha1.ConditionAccessRestricted) == nil {
		return nil, nil
	}
	doubt := keys.Doubtful(keys.ServiceExport, export)
	if doubt == nil {
		return nil, nil
	}
	var rule Rule
	// A part that was not recorded does not parse, and admits nobody.
	rule.Listed, _ = ParseList(recorded(export, v1alpha1.AnnotationExportTo))
	rule.Selector, _ = ParseSelector(recorded(export, v1alpha1.AnnotationExportToSelector))
	return &rule, problem.New(doubt.Reason, "the last rule holds while a key may be a mistyped one. %s", doubt.Message)
}

func orLastGood[T any](
	export *mcs.ServiceExport, key, text string, parse func(string) (T, error),
) (T, *problem.Problem) {
	value, mistake := parse(text)
	if mistake == nil {
		return value, nil
	}
	lastGood := recorded(export, key)
	outcome := fmt.Sprintf("%.128q still holds", lastGood)
	value, err := parse(lastGood)
	if err != nil {
		outcome = "it admits nobody"
	}
	return value, problem.New(v1alpha1.ReasonInvalidAnnotation,
		"%s=%.128q cannot be read, since %v: until that is corrected, %s", key, text, mistake, outcome)
}

// separator is between the two parts of a Rule's text. Neither can contain it.
const separator = "; "

// recorded returns an annotation's value in the Rule that the controller last noted, or "".
func recorded(export *mcs.ServiceExport, key string) string {
	noted := meta.FindStatusCondition(export.Status.Conditions, v1alpha1.ConditionAccessRestricted)
	if noted == nil {
		return ""
	}
	for part := range strings.SplitSeq(noted.Message, separator) {
		if value, ok := strings.CutPrefix(part, key+"="); ok {
			return value
		}
	}
	return ""
}

// String returns the Annotations on one line. It is empty for nil.
func (r *Rule) String() string {
	if r == nil {
		return ""
	}
	var parts []string
	annotations := r.Annotations()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		parts = append(parts, key+"="+annotations[key])
	}
	return strings.Join(parts, separator)
}

// Annotations returns those that would give a Rule that is not nil.
func (r *Rule) Annotations() map[string]string {
	annotations := map[string]string{}
	if r.Selector != nil {
		annotations[v1alpha1.AnnotationExportToSelector] = r.Selector.String()
	}
	if len(r.Listed) > 0 || r.Selector == nil {
		annotations[v1alpha1.AnnotationExportTo] = cmp.Or(strings.Join(r.Listed, ","), Local)
	}
	return annotations
}

// Condition returns the one in which the controller notes a Rule that is not nil.
func (r *Rule) Condition() metav1.Condition {
	noted := problem.Condition(v1alpha1.ConditionAccessRestricted, nil)
	noted.Message = r.String()
	return noted
}

// AdmitsEveryone reports whether there is nothing to enforce.
func (r *Rule) AdmitsEveryone() bool { return r == nil || slices.Contains(r.Listed, Everyone) }

// Admits reports whether a cluster, or the Consul sync, may call the member of set.
func (r *Rule) Admits(set *v1alpha1.ClusterSet, caller string) bool {
	if r.AdmitsEveryone() || caller == set.Spec.ClusterID || slices.Contains(r.Listed, caller) {
		return true
	}
	// One that has left has no labels, which a selector such as "env!=dev" would match.
	peer := membership.FindPeer(&set.Status, caller)
	return r.Selector != nil && peer != nil && !peer.State.Gone() && r.Selector.Matches(labels.Set(peer.Labels))
}

// Callers returns what the member of set tells its peers of the Rule. It is nil if all may call.
func (r *Rule) Callers(set *v1alpha1.ClusterSet) *v1alpha1.Callers {
	if r.AdmitsEveryone() {
		return nil
	}
	callers := &v1alpha1.Callers{Rule: r.String()}
	for _, peer := range set.Status.Peers {
		if r.Admits(set, peer.ClusterID) {
			callers.Clusters = append(callers.Clusters, peer.ClusterID)
		}
	}
	return callers
}

// SelectsNobody tells of a selector that matches no peer, as a mistyped label would.
func (r *Rule) SelectsNobody(set *v1alpha1.ClusterSet) *problem.Problem {
	if r == nil || r.Selector == nil || len((&Rule{Selector: r.Selector}).Callers(set).Clusters) > 0 {
		return nil
	}
	return problem.New(v1alpha1.ReasonUnknownCluster,
		"%s=%.128q matches no other member: correct it, or label a MemberCluster on the leader",
		v1alpha1.AnnotationExportToSelector, r.Selector.String())
}

// Strangers tells of the listed clusters that the set does not have. They may be mistyped, or yet to join.
func (r *Rule) Strangers(set *v1alpha1.ClusterSet) *problem.Problem {
	if r == nil || set.Status.LeaderUID == "" {
		return nil
	}
	known := append(membership.ClusterIDs(set), Local, Everyone, v1alpha1.ConsulCaller)
	var unknown []string
	for _, entry := range r.Listed {
		if !slices.Contains(known, entry) {
			unknown = append(unknown, entry+typo.Hint(entry, known))
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return problem.New(v1alpha1.ReasonUnknownCluster,
		"%s names %s, and the set has no such member: correct that, or take it out",
		v1alpha1.AnnotationExportTo, problem.Few(unknown, ", "))
}

// PeersChanged reports whether a Rule could admit others after a change of the member's ClusterSet.
func PeersChanged(before, after *v1alpha1.ClusterSet) bool {
	return !slices.EqualFunc(before.Status.Peers, after.Status.Peers, func(a, b v1alpha1.Peer) bool {
		return a.ClusterID == b.ClusterID && a.State.Gone() == b.State.Gone() && labels.Equals(a.Labels, b.Labels)
	})
}

// RuleChanged reports whether a change of a ServiceExport has changed its Rule.
func RuleChanged(before, after *mcs.ServiceExport) bool {
	was, _ := Of(before)
	is, _ := Of(after)
	return was.String() != is.String()
}
