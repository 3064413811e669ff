package routing

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestAPreferenceIsReadAsPeopleTypeIt(t *testing.T) {
	g := NewWithT(t)
	annotations := map[string]string{"k": " Local , B,*,\n"}
	g.Expect(Annotated(annotations, "k", member(nil))).To(Equal(Preference{"local", "b", "*"}))
	for text, cause := range map[string]string{
		"lcoal":   `no member "lcoal"`,
		"local b": "neither a cluster ID",
		"b,b":     "b twice",
		" ":       "it is empty",
	} {
		preference, mistyped := Annotated(map[string]string{"k": text}, "k", member(nil))
		g.Expect(preference).To(BeNil())
		g.Expect(mistyped).To(MatchError(ContainSubstring(cause)))
	}
}

func TestTheRestOfAPreferenceHoldsWhenAMemberIsGone(t *testing.T) {
	g := NewWithT(t)
	preference, gone := Annotated(map[string]string{"k": "local,north"}, "k", member(nil))
	g.Expect(preference).To(Equal(Preference{"local"}))
	g.Expect(gone).To(MatchError(ContainSubstring(`no member "north"`)))
}

func FuzzParsePreference(f *testing.F) {
	for _, seed := range []string{
		"local,west,*", " Local , B,*,\r\n", "b,b", "", ",", "east west", "\ufeffeast", "\xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		preference, err := ParsePreference(text)
		if err != nil {
			g.Expect(preference).To(BeNil())
			return
		}
		g.Expect(slices.Compact(slices.Sorted(slices.Values(preference)))).To(ConsistOf(preference), "no entry twice")
		g.Expect(preference).To(HaveEach(MatchRegexp(`^(\*|[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$`)))

		// An export stores it as a string, which importers read again.
		g.Expect(ParsePreference(preference.String())).To(Equal(preference))
		if typed := strings.ToUpper(strings.Join(preference, " , ")); len(typed) <= v1alpha1.MaxPreferenceLength {
			g.Expect(ParsePreference(typed)).To(Equal(preference))
		}
	})
}
