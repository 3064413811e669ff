//go:build compat

package compat

// releases are the commits that users may be running, oldest first. Each has a section in CHANGELOG.md.
var releases = []string{
	"5c73a84",
}
