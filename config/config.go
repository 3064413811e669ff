// Package config holds the manifests that install Atoll. It has no code.
package config

import "embed"

// Manifests has the directories crd, leader and member.
//
//go:embed crd leader member
var Manifests embed.FS
