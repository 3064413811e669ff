package ctl

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/apis/v1alpha1"
)

func TestPathsAreReadInAnyCaseAndOrder(t *testing.T) {
	both := []v1alpha1.Path{v1alpha1.PathTunnel, v1alpha1.PathProxy}
	for flag, want := range map[string][]v1alpha1.Path{
		"tunnel,proxy":     both,
		" PROXY , Tunnel ": both,
		"proxy tunnel":     both,
		"proxy,proxy,":     {v1alpha1.PathProxy},
		" None":            nil,
	} {
		NewWithT(t).Expect(parsePathsOrNone(strings.Split(flag, ","))).To(Equal(want), flag)
	}
}

func TestWhatIsNoPathIsRefused(t *testing.T) {
	g := NewWithT(t)
	for _, flag := range []string{"", " ", "direct", "none,proxy", "tunel"} {
		g.Expect(parsePathsOrNone(strings.Split(flag, ","))).
			Error().To(MatchError(ContainSubstring("use tunnel")), flag)
	}
	g.Expect(parsePaths([]string{"none"})).Error().To(HaveOccurred())
}
