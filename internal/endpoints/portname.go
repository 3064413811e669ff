package endpoints

import corev1 "k8s.io/api/core/v1"

// NameOfPort returns what a Service calls a port of another Service of the same import. It goes by the number,
// since the set may have agreed on another name, and then by the name.
func NameOfPort(service *corev1.Service, other corev1.ServicePort) (name string, found bool) {
	for _, port := range service.Spec.Ports {
		switch {
		case port.Protocol != other.Protocol:
		case port.Port == other.Port:
			return port.Name, true
		case port.Name != "" && port.Name == other.Name:
			name, found = port.Name, true
		}
	}
	return name, found
}
