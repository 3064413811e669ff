// Package registryv1alpha1 is the RPC interface of the leased registry, generated from registry.proto.
package registryv1alpha1
