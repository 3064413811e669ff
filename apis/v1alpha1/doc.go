// Package v1alpha1 holds the types of the multicluster.atoll.dev API. It
// imports nothing else from Atoll.
//
// +kubebuilder:object:generate=true
// +groupName=multicluster.atoll.dev
package v1alpha1
