package keys

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/typo"
)

// mistake is a key that does nothing where it is.
type mistake struct {
	*problem.Problem
	mayRestrict bool
}

// Mistakes tells of an object's keys that do nothing: those that are mistyped, and those that belong elsewhere.
func Mistakes(kind Kind, obj metav1.Object) *problem.Problem {
	return join(mistakesOn(kind, obj))
}

// Doubtful tells of those Mistakes that may have been meant to restrict an export.
func Doubtful(kind Kind, obj metav1.Object) *problem.Problem {
	return join(slices.DeleteFunc(mistakesOn(kind, obj), func(m mistake) bool { return !m.mayRestrict }))
}

func join(mistakes []mistake) *problem.Problem {
	var problems []*problem.Problem
	for _, m := range mistakes {
		problems = append(problems, m.Problem)
	}
	return problem.Join(problems...)
}

func mistakesOn(kind Kind, obj metav1.Object) (found []mistake) {
	for key := range obj.GetAnnotations() {
		if m, wrong := check(kind, key, false); wrong {
			found = append(found, m)
		}
	}
	for key := range obj.GetLabels() {
		if m, wrong := check(kind, key, true); wrong {
			found = append(found, m)
		}
	}
	return found
}

func check(kind Kind, name string, isLabel bool) (_ mistake, wrong bool) {
	i := slices.Index(usersNames, name)
	switch {
	case i >= 0:
		return OfUsers[i].checkPlace(kind, isLabel)
	case !MeantForAtoll(name) || slices.Contains(OfAtoll, name):
		return mistake{}, false
	}
	advice := fmt.Sprintf("a %s takes %s", kind, strings.Join(On(kind), ", "))
	if meant := nearMiss(name); meant != "" {
		advice = "did you mean " + meant + "?"
	}
	return mistake{problem.New(v1alpha1.ReasonUnknownKey, "Atoll has no key %s: %s", name, advice), true}, true
}

func (k Key) checkPlace(kind Kind, isLabel bool) (_ mistake, wrong bool) {
	var p *problem.Problem
	switch {
	case !slices.Contains(k.On, kind):
		p = problem.New(v1alpha1.ReasonMisplacedKey, "%s does nothing on a %s: %s", k.Name, kind, k.Advice())
	case isLabel && !k.OrLabel:
		p = problem.New(v1alpha1.ReasonMisplacedKey, "%s does nothing as a label: make it an annotation", k.Name)
	}
	return mistake{p, k.Restricts}, p != nil
}

// Advice says where a key belongs.
func (k Key) Advice() string {
	var kinds []string
	for _, kind := range k.On {
		kinds = append(kinds, string(kind))
	}
	return "put it on the " + strings.Join(kinds, " or the ")
}

// On returns the keys that users set on a kind.
func On(kind Kind) (names []string) {
	for _, k := range OfUsers {
		if slices.Contains(k.On, kind) {
			names = append(names, k.Name)
		}
	}
	return names
}

// MeantForAtoll reports whether a key has Atoll's prefix, or is one of Atoll's with the prefix mistyped.
func MeantForAtoll(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), v1alpha1.Prefix) || nearMiss(name) != ""
}

// nearMiss returns the user's key that a name was probably meant to be, or "".
func nearMiss(name string) string {
	domain, rest, _ := strings.Cut(strings.ToLower(name), "/")
	switch {
	case rest != "" && slices.Contains(strings.Split(domain, "."), "atoll"): // As in atoll.io/prefer.
		name = v1alpha1.Prefix + rest
	case rest == "" && (domain == "export-to" || domain == "export-to-selector"): // The others are common words.
		name = v1alpha1.Prefix + domain
	}
	return cmp.Or(typo.Nearest(name, usersNames), sharesStart(strings.ToLower(name)))
}

// sharesStart returns the user's key of which a name is the first word, or with which it begins: atoll.dev/leased,
// atoll.dev/preference. Of several it takes the longest.
func sharesStart(name string) (found string) {
	for _, known := range usersNames {
		if (strings.HasPrefix(known, name+"-") || strings.HasPrefix(name, known)) && len(known) > len(found) {
			found = known
		}
	}
	return found
}

var usersNames = func() (names []string) {
	for _, k := range OfUsers {
		names = append(names, k.Name)
	}
	return names
}()
