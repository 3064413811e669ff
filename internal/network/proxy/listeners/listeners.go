// Package listeners is about the ports on which a member's proxies listen for imported Services:
// what each is for, how that is stored, and how a free one is found. It imports no client.
package listeners

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"atoll.dev/atoll/apis/v1alpha1"
)

// The ports that listeners have. They end where Linux begins to give ports to clients.
const (
	FirstPort = 10000
	LastPort  = 32767
)

// Purpose is what a listener is for, within one Service.
type Purpose struct {
	// Port and Protocol are the Service's own.
	Port     int32           `json:"port"`
	Protocol corev1.Protocol `json:"protocol"`
	Host
}

// Host is a remote Pod of a headless Service. It is zero for a ClusterSet IP, whose listener serves all peers.
type Host struct {
	ClusterID string `json:"clusterID,omitempty"`
	// Hostname is empty for all those Pods of the peer that share one address.
	Hostname string `json:"hostname,omitempty"`
}

// Listener is one port of the proxies.
type Listener struct {
	Purpose
	ProxyPort int32 `json:"proxyPort"`
}

// List has the listeners of one Service.
type List []Listener

// Stored returns the List in the annotations of a ServiceImport. What someone has spoilt is left out.
func Stored(annotations map[string]string) List {
	var list List
	if text := annotations[v1alpha1.AnnotationListeners]; text == "" || json.Unmarshal([]byte(text), &list) != nil {
		return nil
	}
	return slices.DeleteFunc(list, func(l Listener) bool {
		return l.ProxyPort < FirstPort || l.ProxyPort > LastPort || !Carried(l.Protocol)
	})
}

// Put stores the List in the annotations of a ServiceImport.
func (list List) Put(annotations map[string]string) {
	delete(annotations, v1alpha1.AnnotationListeners)
	if len(list) > 0 {
		text, _ := json.Marshal(list) // Its types cannot fail.
		annotations[v1alpha1.AnnotationListeners] = string(text)
	}
}

// ProxyPorts returns the port of each Purpose.
func (list List) ProxyPorts() map[Purpose]int32 {
	ports := make(map[Purpose]int32, len(list))
	for _, l := range list {
		ports[l.Purpose] = l.ProxyPort
	}
	return ports
}

// Carried reports whether the proxies carry a protocol.
func Carried(protocol corev1.Protocol) bool {
	return protocol == corev1.ProtocolTCP || protocol == corev1.ProtocolUDP
}
