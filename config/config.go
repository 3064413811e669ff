// Package config holds the manifests that install Atoll. atollctl embeds them,
// the kustomizations list them, and `make generate` copies them into the chart.
package config

import "embed"

// Manifests has a directory for the CRDs, and one for each role.
//
//go:embed crd leader member agent proxy dns registry consul-sync
var Manifests embed.FS
