package v1alpha1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LeasedEndpoint is a backend of a Service that no selector can find, such as a
// VM. It is deleted when it expires, so its owner must keep renewing it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=lep,categories=atoll
// +kubebuilder:printcolumn:name="Service",type=string,JSONPath=`.spec.service`
// +kubebuilder:printcolumn:name="Addresses",type=string,JSONPath=`.spec.addresses`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.spec.owner`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type LeasedEndpoint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LeasedEndpointSpec `json:"spec"`
}

// LeasedEndpointSpec is where a backend is, and until when.
type LeasedEndpointSpec struct {
	// Service is in the same Namespace. It gets its records as EndpointSlices
	// if it is annotated atoll.dev/leased-endpoints=true.
	Service DNSLabel `json:"service"`

	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="self.all(a, !isIP(a) || ip(a).isGlobalUnicast())",message="must not be loopback, link-local, multicast or unspecified"
	Addresses []IP `json:"addresses"`

	// Ports are matched with the Service's by name and protocol. With none, the Service's target ports are used.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Ports []LeasedPort `json:"ports,omitempty"`

	// Owner is the user who alone may renew or remove the record through the registry.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Owner string `json:"owner,omitempty"`

	// TTLSeconds is set by the registry. A record that has it expires when it has not changed
	// for that long, in time in which it could have been renewed. ExpiresAt is then only a forecast.
	// +optional
	// +kubebuilder:validation:Minimum=2
	// +kubebuilder:validation:Maximum=3600
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`

	// Holders are the processes that renew the record through the registry, oldest
	// first. The newest decides its content, and the last to unregister removes it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Holders []LeaseHolder `json:"holders,omitempty"`

	// ExpiresAt is a time such as 2030-01-02T15:04:05Z, at most an hour ahead.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	ExpiresAt metav1.Time `json:"expiresAt"`
}

// MaxLeaseHolders is how many holders a record remembers.
const MaxLeaseHolders = 8

// LeaseHolder is one process that renews a record.
type LeaseHolder struct {
	// ID is what the process calls itself, if anything.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id,omitempty"`

	// ExpiresAt is when it no longer counts, unless it renews.
	ExpiresAt metav1.Time `json:"expiresAt"`
}

// LeasedPort is a port on which a backend listens.
type LeasedPort struct {
	// +optional
	// +kubebuilder:default=""
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	Name string `json:"name"`

	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// +optional
	// +kubebuilder:default=TCP
	// +kubebuilder:validation:Enum=TCP;UDP;SCTP
	Protocol corev1.Protocol `json:"protocol,omitempty"`
}

// TTL returns TTLSeconds, which is zero if the record expires by the clock.
func (e *LeasedEndpoint) TTL() time.Duration { return time.Duration(e.Spec.TTLSeconds) * time.Second }

// LeasedEndpointList is a list of LeasedEndpoints.
//
// +kubebuilder:object:root=true
type LeasedEndpointList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LeasedEndpoint `json:"items"`
}
