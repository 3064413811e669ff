package v1alpha1

// Quota bounds what one member keeps on the leader.
type Quota struct {
	// Exports is the most ResourceExports.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Exports int64 `json:"exports,omitempty"`
}
