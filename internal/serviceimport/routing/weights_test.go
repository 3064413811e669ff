package routing

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestParseWeights(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ParseWeights(" West = 010,\r\n*=0, local=90,")).To(Equal(Weights{"west": 10, "*": 0, "local": 90}))
	for text, why := range map[string]string{
		" , ":                    "empty",
		"east":                   "whole number",
		"east=90%":               "whole number",
		"east=-1":                "whole number",
		"east=1000000":           "whole number",
		"east:90":                "neither",
		"east=1,EAST=2":          "twice",
		strings.Repeat(" ", 5e3): "longer",
	} {
		g.Expect(ParseWeights(text)).Error().To(MatchError(ContainSubstring(why)), text)
	}
}

func TestWeightsCountAfterHealthAndPreference(t *testing.T) {
	for sentence, c := range map[string]struct {
		marks                          marks
		weights, prefer, ready, routed string
		noProxy                        bool
	}{
		"all that have a weight share":       {weights: "a=9,b=1", ready: "abc", routed: "ab"},
		"one without is a last resort":       {weights: "a=9,b=1,c=0", ready: "c", routed: "c"},
		"local and * stand for clusters":     {weights: "local=0,*=1", ready: "abc", routed: "bc"},
		"a drained one loses to any other":   {marks: marks{"b": "drained"}, weights: "b=1", ready: "bc", routed: "c"},
		"a preference comes first":           {weights: "a=9,b=1", prefer: "c,*", ready: "abc", routed: "c"},
		"with no proxy the heaviest has all": {weights: "a=1,b=9", ready: "abc", routed: "b", noProxy: true},
	} {
		weights, _ := ParseWeights(c.weights)
		preference, _ := ParsePreference(c.prefer)
		all, routed := slicesOf(c.marks, c.ready, ""), ""
		service := Service{Weights: weights, Preference: preference, Split: !c.noProxy}
		for i, access := range Route(member(c.marks), service, all) {
			if access.Routed && all[i].Ready {
				routed += all[i].ClusterID
			}
		}
		NewWithT(t).Expect(routed).To(Equal(c.routed), sentence)
	}
}

func TestAMoveLeavesOtherExportersTheirShares(t *testing.T) {
	for _, c := range []struct{ before, exporters, after string }{
		{"", "", "a=90,b=10"},
		{"a=50,b=50", "a b c", "a=90,b=10"},
		{"", "a c", "a=90,b=10,c=100"},
		{"", "a b c", "a=90,b=10,c=50"},
		{"a=3,*=1", "a b c", "a=90,b=10,c=25"},
		{"a=90,b=10,c=25", "a b c", "a=90,b=10,c=25"},
	} {
		before, _ := ParseWeights(c.before)
		NewWithT(t).Expect(before.Moved("a", "b", 10, strings.Fields(c.exporters))).
			To(WithTransform(Weights.String, Equal(c.after)), "%+v", c)
	}
	for _, unclear := range []Weights{{"c": 1}, {"local": 100}} {
		NewWithT(t).Expect(unclear.Moved("a", "b", 10, []string{"a", "b", "c"})).Error().To(HaveOccurred())
	}
}
