package registry

import (
	"cmp"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
)

// specOf returns a caller's record as it is stored.
func specOf(record *rpc.Record, owner string, ttl time.Duration, now time.Time) v1alpha1.LeasedEndpointSpec {
	spec := v1alpha1.LeasedEndpointSpec{
		Service: strings.TrimSpace(record.GetService()),
		Owner:   owner,
		// Rounded up: both are stored in whole seconds, and must not be short of what was granted.
		TTLSeconds: int32(math.Ceil(ttl.Seconds())),
		ExpiresAt:  metav1.NewTime(now.Add(ttl + time.Second - 1).Truncate(time.Second)),
	}
	for _, address := range record.GetAddresses() {
		spec.Addresses = append(spec.Addresses, strings.TrimSpace(address))
	}
	for _, port := range record.GetPorts() {
		protocol := corev1.Protocol(strings.ToUpper(strings.TrimSpace(port.GetProtocol())))
		spec.Ports = append(spec.Ports, v1alpha1.LeasedPort{
			Name:     strings.TrimSpace(port.GetName()),
			Port:     port.GetPort(),
			Protocol: cmp.Or(protocol, corev1.ProtocolTCP),
		})
	}
	return spec
}

// recordOf returns a stored record as callers see it.
func recordOf(e *v1alpha1.LeasedEndpoint) *rpc.Record {
	record := &rpc.Record{
		Namespace: e.Namespace,
		Name:      e.Name,
		Uid:       string(e.UID),
		Service:   e.Spec.Service,
		Addresses: e.Spec.Addresses,
		Owner:     e.Spec.Owner,
		ExpiresAt: timestamppb.New(e.Spec.ExpiresAt.Time),
	}
	for _, p := range e.Spec.Ports {
		record.Ports = append(record.Ports, &rpc.Port{Name: p.Name, Port: p.Port, Protocol: string(p.Protocol)})
	}
	return record
}

func recordsOf(stored []*v1alpha1.LeasedEndpoint) (records []*rpc.Record) {
	for _, e := range stored {
		records = append(records, recordOf(e))
	}
	return records
}
