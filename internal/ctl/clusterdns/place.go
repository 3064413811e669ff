package clusterdns

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/corefile"
)

const zone = "clusterset.local"

// Place is a key of a ConfigMap in kube-system. It holds part of a Corefile or, as stubDomains, JSON.
type Place struct{ Name, Key string }

// ObjectKey returns that of the ConfigMap.
func (p Place) ObjectKey() types.NamespacedName {
	return types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: p.Name}
}

func (p Place) String() string { return p.Key + " in " + p.ObjectKey().String() }

func (p Place) refusal(cause error) error {
	return fmt.Errorf("cannot change the %s, since %w", p, cause)
}

// Serves reports whether the place names the zone, whoever wrote that.
func (p Place) Serves(configMap *corev1.ConfigMap) bool {
	return corefile.Serves(configMap.Data[p.Key])
}

// Patched reports whether Patch has been applied.
func (p Place) Patched(configMap *corev1.ConfigMap) bool {
	if p == stubDomains {
		return configMap.Annotations[v1alpha1.AnnotationStubDomain] != "" && p.Serves(configMap)
	}
	return corefile.Patched(configMap.Data[p.Key])
}

// Forwards reports whether what Patch has added leads to address.
func (p Place) Forwards(configMap *corev1.ConfigMap, address string) bool {
	if p == stubDomains {
		return configMap.Annotations[v1alpha1.AnnotationStubDomain] == address
	}
	return corefile.Forwards(configMap.Data[p.Key], address)
}

// Patch makes the place forward the zone to address.
func (p Place) Patch(configMap *corev1.ConfigMap, address string) error {
	if p == Corefile && IsRewritten(configMap) {
		return p.refusal(errors.New("the platform would put it back: " +
			"leave out --patch-corefile, and enter the printed address in the platform's setting for stub domains"))
	}
	if p == stubDomains {
		return p.setStubDomain(configMap, []string{address})
	}
	return p.edit(configMap, func(text string) (string, error) { return corefile.Patch(text, address) })
}

// IsRewritten reports whether a ConfigMap has the mark of Kubernetes' addon manager, or of the one of k3s and RKE2.
func IsRewritten(configMap *corev1.ConfigMap) bool {
	return configMap.Labels["addonmanager.kubernetes.io/mode"] == "Reconcile" ||
		configMap.Labels["objectset.rio.cattle.io/hash"] != ""
}

// Revert undoes Patch.
func (p Place) Revert(configMap *corev1.ConfigMap) error {
	switch {
	case !p.Patched(configMap):
		return nil
	case p == stubDomains:
		return p.setStubDomain(configMap, nil)
	}
	return p.edit(configMap, corefile.Revert)
}

// setStubDomain takes the zone out if it has no servers. JSON has no comments, so an annotation says that it is ours.
func (p Place) setStubDomain(configMap *corev1.ConfigMap, servers []string) error {
	if p.Serves(configMap) && !p.Patched(configMap) {
		return p.refusal(corefile.ErrServed)
	}
	return p.edit(configMap, func(text string) (string, error) {
		var domains map[string][]string
		if err := json.Unmarshal([]byte(text), &domains); err != nil && strings.TrimSpace(text) != "" {
			return "", fmt.Errorf("it is not a JSON object of lists of servers (%w)", err)
		}
		delete(domains, zone)
		delete(configMap.Annotations, v1alpha1.AnnotationStubDomain)
		if servers == nil && len(domains) == 0 {
			return "", nil
		}
		if domains == nil {
			domains = map[string][]string{}
		}
		if servers != nil {
			domains[zone] = servers
			metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, v1alpha1.AnnotationStubDomain, servers[0])
		}
		encoded, err := json.Marshal(domains)
		return string(encoded), err
	})
}

// edit takes out a key that is left empty.
func (p Place) edit(configMap *corev1.ConfigMap, change func(string) (string, error)) error {
	text, err := change(configMap.Data[p.Key])
	if err != nil {
		return p.refusal(err)
	}
	configMap.Data = labels.Merge(configMap.Data, labels.Set{p.Key: text})
	if text == "" {
		delete(configMap.Data, p.Key)
	}
	return nil
}
