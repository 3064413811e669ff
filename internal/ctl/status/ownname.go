package status

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/global"
)

// OwnName is all that stands behind a Service's own name in one member.
type OwnName struct {
	global.Facts
	// Others are the Service's slices that Atoll does not write, such as those of its selector.
	Others []*discoveryv1.EndpointSlice
}

// ReadOwnName reads that in the member self.
func ReadOwnName(ctx context.Context, reader client.Reader, self string, key types.NamespacedName) (OwnName, error) {
	var (
		derived            corev1.ServiceList
		imported, attached discoveryv1.EndpointSliceList
	)
	here, ofImport := client.InNamespace(key.Namespace), client.MatchingLabels(serviceimport.OwnerLabels(key.Name))
	service, err := kube.Get[corev1.Service](ctx, reader, key)
	err = errors.Join(err, lists{
		&derived:  {here, ofImport},
		&imported: {here, ofImport},
		&attached: {here, client.MatchingLabels{discoveryv1.LabelServiceName: key.Name}},
	}.read(ctx, reader))

	name := OwnName{Facts: global.Facts{Self: self, Service: service}}
	if len(derived.Items) > 0 {
		name.Derived = &derived.Items[0]
	}
	for _, slice := range imported.Items {
		name.Imported = append(name.Imported, &slice)
	}
	for _, slice := range attached.Items {
		switch {
		case serviceimport.IsGlobalCopy(&slice):
			name.Copies = append(name.Copies, &slice)
		case strings.HasSuffix(slice.Labels[discoveryv1.LabelManagedBy], v1alpha1.SliceManagerSuffix):
			name.Written = append(name.Written, &slice)
		default:
			name.Others = append(name.Others, &slice)
		}
	}
	return name, err
}
