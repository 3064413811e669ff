// Package docs tests the commands in README.md and docs/. It has only tests.
//
// The slow specs type each page's sh blocks into a sandbox. The quick ones see that no block is forgotten, and that
// each command that the text quotes exists.
package docs
