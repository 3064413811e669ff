// Package version tells which build of Atoll is running. It imports nothing of Atoll's.
package version

import "runtime/debug"

// release is set by the linker in `make dist` and `make image`.
var release string

// String returns the release, or else the module version that Go recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
