package kube

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/membership/about"
)

var apiGroups = runtime.NewSchemeBuilder(
	clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, mcs.Install, v1alpha1.AddToScheme, about.AddToScheme,
)

// Scheme is shared by all clients. Nothing is added to it after start-up.
var Scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(apiGroups.AddToScheme(s))
	return s
}()

// KindOf returns the kind of an object, which typed objects do not carry.
func KindOf(obj runtime.Object) string {
	kinds, _, err := Scheme.ObjectKinds(obj)
	utilruntime.Must(err)
	return kinds[0].Kind
}
