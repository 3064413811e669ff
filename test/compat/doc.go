//go:build compat

// Package compat guards what is released: see docs/compatibility.md. It builds each release from git, and drives
// both it and the working tree as users do, by their programs and files. So it imports nothing from internal.
package compat
