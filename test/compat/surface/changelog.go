//go:build compat

package surface

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Unreleased is the heading of the changelog's first section.
const Unreleased = "Unreleased"

// Notice is one entry of the changelog under "### Breaking".
type Notice struct {
	// Section is the heading of its release, or Unreleased.
	Section string
	// Names are those of the items that it breaks. There are none for a break that the guard cannot see.
	Names []string
	// Text is the rest, on one line.
	Text string
}

var (
	leadingNames = regexp.MustCompile("^(`[^`]+`,? ?)+:")
	quotedName   = regexp.MustCompile("`([^`]+)`")
	// The reason comes before "Upgrade:" and the step after it. Each has at least a word.
	reasonAndStep = regexp.MustCompile(`\w.* Upgrade: .*\w`)
)

// Complete reports whether the notice says both why and what to do.
func (n Notice) Complete() bool { return reasonAndStep.MatchString(n.Text) }

// Notices are those of some sections of the changelog.
type Notices []Notice

// NoticesSince returns the notices above the heading that has a release's commit. The others are about older releases.
func NoticesSince(changelog, commit string) (Notices, error) {
	sections := split(changelog, "## ")
	for i, release := range sections {
		if strings.Contains(release.heading, commit) {
			return noticesOf(sections[:i]), nil
		}
	}
	return nil, fmt.Errorf("CHANGELOG.md has no section for the release: add the heading \"## %s\"", commit)
}

type section struct{ heading, body string }

// split cuts text at each line that begins with mark, and drops what comes before the first.
func split(text, mark string) []section {
	var sections []section
	for _, part := range strings.Split("\n"+text, "\n"+mark)[1:] {
		heading, body, _ := strings.Cut(part, "\n")
		sections = append(sections, section{strings.TrimSpace(heading), body})
	}
	return sections
}

func noticesOf(releases []section) Notices {
	var notices Notices
	for _, release := range releases {
		for _, list := range split(release.body, "### ") {
			if list.heading != "Breaking" {
				continue
			}
			for _, item := range split(list.body, "- ") {
				notices = append(notices, parseNotice(release.heading, item.heading+" "+item.body))
			}
		}
	}
	return notices
}

func parseNotice(release, text string) Notice {
	text = strings.Join(strings.Fields(text), " ")
	names := leadingNames.FindString(text)
	notice := Notice{Section: release, Text: strings.TrimSpace(strings.TrimPrefix(text, names))}
	for _, match := range quotedName.FindAllStringSubmatch(names, -1) {
		notice.Names = append(notice.Names, match[1])
	}
	return notice
}

// Unexcused returns the breaks that no complete notice names.
func (notices Notices) Unexcused(breaks []Break) []Break {
	return slices.DeleteFunc(slices.Clone(breaks), func(b Break) bool {
		excuses := func(n Notice) bool { return n.Complete() && slices.Contains(n.Names, b.Name) }
		return slices.ContainsFunc(notices, excuses)
	})
}

// Faults says what is wrong with the unreleased notices, given every break since the newest release.
// A name that is not broken is a fault, since it would excuse a later break that nobody has weighed.
func (notices Notices) Faults(breaks []Break) []string {
	var faults []string
	for _, notice := range notices {
		if notice.Section != Unreleased {
			continue
		}
		if !notice.Complete() {
			const lack = `needs a reason, then "Upgrade:" and a step`
			faults = append(faults, fmt.Sprintf("%q %q %s", notice.Names, notice.Text, lack))
		}
		for _, name := range notice.Names {
			if !slices.ContainsFunc(breaks, func(b Break) bool { return b.Name == name }) {
				faults = append(faults, fmt.Sprintf("`%s` is not broken: correct the name, or take it out", name))
			}
		}
	}
	return faults
}
