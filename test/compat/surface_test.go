//go:build compat

package compat

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/compat/surface"
)

// goPackages are those that users' programs may import.
var goPackages = []string{"registrar", "apis/registry/v1alpha1"}

const advice = "Undo these breaks, or record each in CHANGELOG.md: see docs/compatibility.md"

// verdict gathers the breaks since one release.
type verdict struct {
	notices surface.Notices
	breaks  []surface.Break
}

// unexcused notes some breaks, and describes those that the changelog does not excuse.
func (v *verdict) unexcused(breaks []surface.Break) []string {
	v.breaks = append(v.breaks, breaks...)
	var lines []string
	for _, b := range v.notices.Unexcused(breaks) {
		lines = append(lines, b.String())
	}
	return lines
}

func (v *verdict) expectKept(released, later surface.Surface) {
	GinkgoHelper()
	Expect(released).NotTo(BeEmpty(), "nothing was found in the release, so nothing would be checked")
	for _, name := range slices.Sorted(maps.Keys(released)) {
		if !released[name].Undocumented {
			GinkgoWriter.Println(name)
		}
	}
	Expect(v.unexcused(surface.Compare(released, later))).To(BeEmpty(), advice)
}

func (b *build) source() surface.Source {
	GinkgoHelper()
	patterns := []string{"./cmd/..."}
	for _, dir := range goPackages {
		patterns = append(patterns, "./"+dir)
	}
	return must(surface.Load(b.dir, patterns...))
}

var _ = Describe("The working tree", Label("quick"), func() {
	for _, commit := range releases {
		Describe(fmt.Sprintf("keeps what %s has released:", commit), Ordered, ContinueOnFailure, func() {
			describeSurface(commit)
		})
	}
})

func describeSurface(commit string) {
	var v verdict
	var release *build
	var atollctl surface.Surface
	BeforeAll(func() {
		release = built[commit]
		v.notices = must(surface.NoticesSince(string(must(fs.ReadFile(tree.files(), "CHANGELOG.md"))), commit))
		atollctl = release.commands("atollctl")
	})

	It("the commands and flags of atollctl", func() { v.expectKept(atollctl, tree.commands("atollctl")) })
	It("the commands and flags of atoll", func() { v.expectKept(release.commands("atoll"), tree.commands("atoll")) })
	It("the CRDs", func() { v.expectKept(must(surface.CRDs(release.files())), must(surface.CRDs(tree.files()))) })
	It("the Helm values", func() {
		v.expectKept(must(surface.HelmValues(release.files())), must(surface.HelmValues(tree.files())))
	})
	It("the registry's calls and messages", func() {
		buf := filepath.Join(tree.dir, "bin", "buf")
		released := must(surface.Proto(buf, filepath.Join(release.dir, "apis")))
		v.expectKept(released, must(surface.Proto(buf, filepath.Join(tree.dir, "apis"))))
	})
	Describe("in its source,", func() { describeSource(commit, &v) })
	Describe("in a running set,", func() { describeRunning(commit, &v, &atollctl) })

	if commit == releases[len(releases)-1] {
		It("and each unreleased entry of the changelog names a real break, with its reason and its step", func() {
			Expect(v.notices.Faults(v.breaks)).To(BeEmpty())
		})
	}
}

func describeSource(commit string, v *verdict) {
	var released, later surface.Source
	BeforeAll(func() {
		released = built[commit].source()
		later = tree.source()
	})

	It("the Go packages that users import", func() {
		var breaks []surface.Break
		for _, dir := range goPackages {
			breaks = append(breaks, surface.CompareGo(released, later, dir)...)
		}
		Expect(released).To(HaveKey(goPackages[0]))
		Expect(v.unexcused(breaks)).To(BeEmpty(), advice)
	})
	It("the documented labels and annotations", func() {
		v.expectKept(released.Keys(built[commit].docs()), later.Keys(tree.docs()))
	})
	It("every field that -o json can print", func() {
		fields := released.JSON(outputs)
		for command, output := range outputs {
			Expect(fields).To(HaveKey(strings.TrimSpace("json " + command + " " + output.Path)))
		}
		v.expectKept(fields, later.JSON(outputs))
	})
}

// describeRunning looks at one set before and after it is upgraded, so that both builds show the same state.
func describeRunning(commit string, v *verdict, atollctl *surface.Surface) {
	var s *set
	var docs, joinFile string
	var metrics, printed surface.Surface
	BeforeAll(func() {
		release := built[commit]
		docs = release.docs()
		s = startSet(release)
		s.reportTunnel()
		s.exportEverywhere(newService("web"), 10)
		s.awaitHealth(release)
		Eventually(func() []string {
			metrics = s.scrape(docs)
			shown := func(name string) bool { return metrics[name] != nil }
			return slices.DeleteFunc(surface.DocumentedMetrics(docs), shown)
		}).WithPolling(time.Second).Should(BeEmpty(), "the release does not show these, so they would not be checked")
		printed = s.printed(release, atollctl.PrintingJSON())
		joinFile = s.writeJoinFile()

		for _, cluster := range clusters {
			s.upgrade(cluster)
		}
		s.exportEverywhere(newService("api"), 11) // A counter has no series until it counts.
		s.awaitHealth(tree)
	})

	It("the metrics", func() {
		Eventually(func() []string {
			return v.unexcused(surface.Compare(metrics, s.scrape(docs)))
		}, "15s", "1s").Should(BeEmpty(), advice)
	})
	It("what -o json prints", func() { v.expectKept(printed, s.printed(tree, atollctl.PrintingJSON())) })
	It("a join file", func() { s.expectToJoin(joinFile) })
}
