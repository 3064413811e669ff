package tolerant

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

// mostNamed is how many unreadable fields the annotation names.
const mostNamed = 3

// kind mends the answers about one kind. What it cannot mend it returns as it is, for the client to judge.
type kind struct{ schema.GroupVersionKind }

func (k kind) list() schema.GroupVersionKind { return k.GroupVersion().WithKind(k.Kind + "List") }

func (k kind) mendEvent(document []byte) []byte {
	if decodes(document, &struct {
		Object any `json:"object"`
	}{empty(k.GroupVersionKind)}) {
		return document
	}
	var event map[string]json.RawMessage
	if !decodes(document, &event) {
		return document
	}
	event["object"] = k.mendObject(event["object"])
	return append(encode(event), '\n')
}

func (k kind) mendList(document []byte) []byte {
	if decodes(document, empty(k.list())) {
		return document
	}
	var (
		list  map[string]json.RawMessage
		items []json.RawMessage
	)
	if !decodes(document, &list) || !decodes(list["items"], &items) {
		return document
	}
	for i, item := range items {
		items[i] = k.mendObject(item)
	}
	list["items"] = encode(items)
	return encode(list)
}

func (k kind) mendObject(document []byte) []byte {
	if decodes(document, empty(k.GroupVersionKind)) {
		return document
	}
	var obj unstructured.Unstructured
	if !decodes(document, &obj.Object) || obj.GetKind() != k.Kind {
		return document // It may be a Status, which tells of a failure or a deletion.
	}
	removed := prune(obj.Object, func(part any) bool { return decodes(encode(part), empty(k.GroupVersionKind)) })

	// A status says nothing of what the owner wants, and its controller writes what it misses there.
	removed = slices.DeleteFunc(removed, func(path string) bool { return strings.HasPrefix(path, "status") })
	if len(removed) > 0 {
		named := strings.Join(removed[:min(len(removed), mostNamed)], ", ")
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{v1alpha1.AnnotationUnreadable: named}))
	}
	return encode(obj.Object)
}

// prune removes the fields that do not fit, and returns their paths. fits is shown one field at a time.
// An entry of a list goes as a whole: a condition without its time could not be written back.
func prune(fields map[string]any, fits func(any) bool) (removed []string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		fitsHere := func(value any) bool { return fits(map[string]any{name: value}) }
		if fitsHere(fields[name]) {
			continue
		}
		inner, isObject := fields[name].(map[string]any)
		entries, isList := fields[name].([]any)
		switch {
		case isObject && fitsHere(map[string]any{}):
			for _, path := range prune(inner, fitsHere) {
				removed = append(removed, name+"."+path)
			}
		case isList && fitsHere([]any{}):
			kept := []any{}
			for i, entry := range entries {
				if fitsHere([]any{entry}) {
					kept = append(kept, entry)
				} else {
					removed = append(removed, fmt.Sprintf("%s[%d]", name, i))
				}
			}
			fields[name] = kept
		default:
			delete(fields, name)
			removed = append(removed, name)
		}
	}
	return removed
}

// decodes uses the decoder that the client will.
func decodes(document []byte, into any) bool { return utiljson.Unmarshal(document, into) == nil }

// encode is for what was decoded from JSON.
func encode(value any) []byte {
	document, err := json.Marshal(value)
	utilruntime.Must(err)
	return document
}

func empty(gvk schema.GroupVersionKind) runtime.Object {
	obj, err := kube.Scheme.New(gvk)
	utilruntime.Must(err)
	return obj
}
