// Package corefile adds the stanza for clusterset.local to a cluster's CoreDNS
// configuration, and takes it out again. All else stays, byte for byte.
// It calls no cluster, and imports nothing else from Atoll.
package corefile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ErrServed is why a configuration that someone else has given the zone is not patched.
var ErrServed = errors.New("it names clusterset.local already: take that out, if Atoll is to answer for the zone")

// Patch puts its stanza between two marker lines.
const (
	begin = "# BEGIN atoll"
	end   = "# END atoll"
	// restOfLine may follow a marker. It rules out someone else's, such as "# BEGIN atoll-extras".
	restOfLine = `(?:[: \t\r][^\n]*)?$`
)

var (
	marker = regexp.MustCompile(`(?m)(?:` + begin + `|` + end + `)(?:[: \t\r]|$)`)
	// ours finds a stanza with its two marker lines.
	ours = regexp.MustCompile(`(?ms)^[ \t]*` + begin + restOfLine + `.*?` + end + restOfLine + `\n?`)
	// served finds the zone outside comments.
	served         = regexp.MustCompile(`(?im)^[^#\n]*\bclusterset\.local\.?($|[^-.\w])`)
	reloads        = regexp.MustCompile(`(?m)^[ \t]*reload\b`)
	imports        = regexp.MustCompile(`(?m)^import\b`)
	importsServers = regexp.MustCompile(`(?m)^[ \t]*import[ \t]+\S*\*\.server\b`)
	// bind is the first line that limits the addresses on which a block listens.
	bind = regexp.MustCompile(`(?m)^[ \t]*(bind[ \t][^#{}\r\n]*[^#{}\s])[ \t]*(?:#.*|\r)?$`)
	// rootPort is the port of the block that serves all other names.
	rootPort = regexp.MustCompile(`(?m)^[ \t\x{FEFF}]*(?:dns://)?\.:(\d+)`)
)

// Stanza returns the server block that forwards clusterset.local to address. It listens where corefile does.
func Stanza(corefile, address string) string {
	port := "53"
	if match := rootPort.FindStringSubmatch(corefile); match != nil {
		port = match[1]
	}
	plugins := []string{"errors", "cache 5", "forward . " + address}
	if match := bind.FindStringSubmatch(corefile); match != nil {
		plugins = append(plugins, match[1])
	}
	return fmt.Sprintf("clusterset.local:%s {\n    %s\n}\n", port, strings.Join(plugins, "\n    "))
}

// Patched reports whether Patch has been applied.
func Patched(corefile string) bool { return marker.MatchString(corefile) }

// Serves reports whether corefile names the zone.
func Serves(corefile string) bool { return served.MatchString(corefile) }

// Imports reports whether other files may add server blocks.
func Imports(corefile string) bool { return imports.MatchString(corefile) }

// ImportsServers reports whether it takes server blocks from files named *.server.
func ImportsServers(corefile string) bool { return importsServers.MatchString(corefile) }

// Forwards reports whether the stanza that Patch added leads to address.
func Forwards(corefile, address string) bool {
	return slices.Contains(strings.Fields(ours.FindString(strings.TrimPrefix(corefile, "\uFEFF"))), address)
}

// Reloads reports whether CoreDNS picks up a change by itself.
func Reloads(corefile string) bool { return reloads.MatchString(corefile) }

// Patch returns corefile with exactly one Stanza.
func Patch(corefile, address string) (string, error) {
	rest, err := Revert(corefile)
	if err != nil {
		return "", err
	}
	if Serves(rest) {
		return "", ErrServed
	}
	// A block may be anywhere, but at the start it does not depend on how the file ends.
	mark, rest := splitByteOrderMark(rest)
	return mark + begin + ": `atollctl undeploy dns` removes this\n" + Stanza(rest, address) + end + "\n" + rest, nil
}

// Revert undoes Patch.
func Revert(corefile string) (string, error) {
	mark, rest := splitByteOrderMark(corefile)
	// A begin line that has lost its end line would pair with a later one, and take the user's text with it.
	if len(marker.FindAllString(rest, -1)) != 2*len(ours.FindAllString(rest, -1)) {
		return "", fmt.Errorf("it has only one of the lines %q and %q: take out what is left of that stanza",
			begin, end)
	}
	return mark + ours.ReplaceAllString(rest, ""), nil
}

// splitByteOrderMark splits off what CoreDNS accepts only at the very start.
func splitByteOrderMark(text string) (mark, rest string) {
	rest = strings.TrimPrefix(text, "\uFEFF")
	return text[:len(text)-len(rest)], rest
}
