//go:build !unix

package dataplane

import "syscall"

// awaitData leaves the waiting to the read. The proxy runs on Linux: this only lets the other commands build.
func awaitData(syscall.Conn) error { return nil }
