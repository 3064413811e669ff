//go:build compat

// Package surface reads what a build of Atoll offers its users, compares two builds, and reads which breaks
// CHANGELOG.md excuses. It imports nothing of Atoll's, so that it reads a release and the working tree alike.
package surface

import (
	"fmt"
	"maps"
	"slices"
)

// Surface is what users may rely on, by the names that CHANGELOG.md uses.
type Surface map[string]*Item

// Item is one command, flag, field or metric.
type Item struct {
	// Parents are the items without which this one cannot exist. Their removal is reported in place of its own.
	Parents []string
	// Undocumented items promise nothing, but do keep the promise of an earlier build.
	Undocumented bool

	// Offers must all stay, such as "the default 30s".
	Offers []string
	// Demands may not be added to, such as "requires --filename".
	Demands []string
	// Values are the only ones that it takes. With none it takes any.
	Values []string
	// Maxima may not fall, and Minima may not rise.
	Maxima, Minima map[string]float64

	// inherited names the parent command's flag that this one is. A change to both is reported once, there.
	inherited string
}

// Break is a way in which a later build fails a user of an earlier one.
type Break struct {
	Name, How string
}

func (b Break) String() string { return fmt.Sprintf("`%s` %s", b.Name, b.How) }

// add returns the item of that name, which it makes if there is none.
func (s Surface) add(name string, parents ...string) *Item {
	if s[name] == nil {
		s[name] = &Item{Parents: parents}
	}
	return s[name]
}

func (i *Item) offer(format string, args ...any) {
	offer := fmt.Sprintf(format, args...)
	if !slices.Contains(i.Offers, offer) {
		i.Offers = append(i.Offers, offer)
	}
}

func (i *Item) demand(format string, args ...any) {
	i.Demands = append(i.Demands, fmt.Sprintf(format, args...))
}

// Compare returns the breaks from a release to a later build, in the order of their names.
func Compare(released, later Surface) []Break {
	gone := func(name string) bool { return released[name] != nil && later[name] == nil }
	var breaks []Break
	for _, name := range slices.Sorted(maps.Keys(released)) {
		was := released[name]
		if was.Undocumented || slices.ContainsFunc(was.Parents, gone) {
			continue
		}
		var reported []string
		if origin := released[was.inherited]; origin != nil {
			reported = changes(origin, later[was.inherited])
		}
		for _, how := range without(changes(was, later[name]), reported) {
			breaks = append(breaks, Break{name, how})
		}
	}
	return breaks
}

func changes(was, is *Item) []string {
	if is == nil {
		return []string{"is gone"}
	}
	var found []string
	for _, offer := range without(was.Offers, is.Offers) {
		found = append(found, "has lost "+offer)
	}
	for _, demand := range without(is.Demands, was.Demands) {
		found = append(found, "newly "+demand)
	}
	return slices.Concat(found, lostValues(was, is), tighterLimits(was, is))
}

func lostValues(was, is *Item) []string {
	if len(is.Values) == 0 {
		return nil
	}
	if len(was.Values) == 0 {
		return []string{fmt.Sprint("newly takes only ", is.Values)}
	}
	var found []string
	for _, value := range without(was.Values, is.Values) {
		found = append(found, "has lost the value "+value)
	}
	return found
}

func tighterLimits(was, is *Item) []string {
	var found []string
	for name, limit := range is.Maxima {
		if old, had := was.Maxima[name]; !had || limit < old {
			found = append(found, fmt.Sprintf("has the tighter %s %v", name, limit))
		}
	}
	for name, limit := range is.Minima {
		if old, had := was.Minima[name]; !had || limit > old {
			found = append(found, fmt.Sprintf("has the tighter %s %v", name, limit))
		}
	}
	slices.Sort(found)
	return found
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
