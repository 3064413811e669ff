package kube

import (
	"net/http"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// NewMapper is a manager's usual MapperProvider, with Remembering.
func NewMapper(config *rest.Config, httpClient *http.Client) (meta.RESTMapper, error) {
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	return Remembering(mapper), err
}

// Remembering keeps each mapping that a mapper has found. A cache that is limited to
// one Namespace asks for one at every read, and the search costs more than the read.
func Remembering(mapper meta.RESTMapper) meta.RESTMapper { return &remembering{RESTMapper: mapper} }

type remembering struct {
	meta.RESTMapper
	found sync.Map
}

func (m *remembering) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	key := kind.WithVersion(strings.Join(versions, ","))
	if mapping, ok := m.found.Load(key); ok {
		return mapping.(*meta.RESTMapping), nil
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if err == nil {
		m.found.Store(key, mapping)
	}
	return mapping, err
}
