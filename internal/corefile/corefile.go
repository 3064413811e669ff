// Package corefile adds the stanza for clusterset.local to a cluster's CoreDNS
// configuration, and takes it out again. All else stays, byte for byte. It is pure.
package corefile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	begin = "# BEGIN atoll"
	end   = "# END atoll"
)

var (
	ours = regexp.MustCompile(`(?ms)^[ \t]*` + begin + `.*?` + end + `[^\n]*\n?`)
	// served finds the zone outside comments.
	served  = regexp.MustCompile(`(?im)^[^#\n]*\bclusterset\.local\b`)
	reloads = regexp.MustCompile(`(?m)^[ \t]*reload\b`)
	// rootPort is the port of the block that serves all other names.
	rootPort = regexp.MustCompile(`(?m)^[ \t\x{FEFF}]*(?:dns://)?\.:(\d+)`)
)

// Stanza returns the server block that forwards clusterset.local to address, on the port that corefile serves.
func Stanza(corefile, address string) string {
	port := "53"
	if match := rootPort.FindStringSubmatch(corefile); match != nil {
		port = match[1]
	}
	return fmt.Sprintf("clusterset.local:%s {\n    errors\n    cache 5\n    forward . %s\n}\n", port, address)
}

// Patched reports whether Patch has been applied.
func Patched(corefile string) bool {
	return strings.Contains(corefile, begin) || strings.Contains(corefile, end)
}

// Reloads reports whether CoreDNS picks up a change by itself.
func Reloads(corefile string) bool { return reloads.MatchString(corefile) }

// Patch returns corefile with exactly one Stanza.
func Patch(corefile, address string) (string, error) {
	rest, err := Revert(corefile)
	if err != nil {
		return "", err
	}
	if served.MatchString(rest) {
		return "", errors.New("it names clusterset.local already: take that out, if Atoll is to answer for the zone")
	}
	// A block may stand anywhere, but at the start it does not depend on how the file ends.
	mark, rest := byteOrderMark(rest)
	return mark + begin + ": `atollctl undeploy dns` removes this\n" + Stanza(rest, address) + end + "\n" + rest, nil
}

// Revert undoes Patch.
func Revert(corefile string) (string, error) {
	mark, rest := byteOrderMark(corefile)
	if rest = ours.ReplaceAllString(rest, ""); Patched(rest) {
		return "", fmt.Errorf("it has only one of the lines %q and %q: take out what is left of that stanza", begin, end)
	}
	return mark + rest, nil
}

// byteOrderMark splits off what CoreDNS accepts only at the very start.
func byteOrderMark(text string) (mark, rest string) {
	rest = strings.TrimPrefix(text, "\uFEFF")
	return text[:len(text)-len(rest)], rest
}
