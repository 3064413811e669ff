// Package manifests turns the shipped manifests into the objects of one
// installation. It is pure.
package manifests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcscrd "sigs.k8s.io/mcs-api/config/crd"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/config"
	"atoll.dev/atoll/internal/scheme"
)

// Role is the part that a cluster plays in a set.
type Role string

// The values of Role.
const (
	Leader Role = "leader"
	Member Role = "member"
)

// Namespace returns the role's default Namespace.
func (r Role) Namespace() string {
	if r == Leader {
		return v1alpha1.DefaultLeaderNamespace
	}
	return v1alpha1.DefaultMemberNamespace
}

// Account names the role's ServiceAccount and Deployment.
func (r Role) Account() string { return "atoll-" + string(r) }

// Options describe an installation.
type Options struct {
	Role      Role
	Namespace string
	// Image is the controller's. Without one there is no Deployment.
	Image string
	// WebhookURL is where a controller outside the cluster serves the webhook.
	WebhookURL string
}

// For returns the objects of an installation, in an order in which they can be applied.
func For(o Options) ([]client.Object, error) {
	var objects []client.Object
	if o.Role == Member {
		var err error
		if objects, err = Decode(slices.Concat(mcscrd.ServiceExportCRD, []byte("\n---\n"), mcscrd.ServiceImportCRD)); err != nil {
			return nil, err
		}
	}
	for _, dir := range []string{"crd", string(o.Role)} {
		files, _ := fs.Glob(config.Manifests, dir+"/*.yaml") // The pattern is well formed.
		for _, file := range files {
			data, _ := config.Manifests.ReadFile(file)
			decoded, err := Decode(data)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			objects = append(objects, decoded...)
		}
	}
	var controller []client.Object
	objects = slices.DeleteFunc(objects, func(obj client.Object) bool {
		o.adapt(obj)
		_, isController := obj.(*appsv1.Deployment)
		if isController && o.Image != "" {
			controller = append(controller, obj)
		}
		return isController
	})
	return append(objects, controller...), nil
}

// Supersedes reports whether ours, an MCS CRD, should replace the one that stands. Others may
// use those CRDs, so none is downgraded, and one of no known release only if Atoll cannot work with it.
func Supersedes(ours, standing *apiextensionsv1.CustomResourceDefinition) bool {
	release := func(crd *apiextensionsv1.CustomResourceDefinition) (*version.Version, int) {
		v, _ := version.ParseSemantic(crd.Labels[mcscrd.ReleaseVersionLabel])
		revision, _ := strconv.Atoi(crd.Labels[mcscrd.CustomResourceDefinitionSchemaRevisionLabel])
		return v, revision
	}
	mine, myRevision := release(ours)
	theirs, theirRevision := release(standing)
	if theirs == nil {
		return !apihelpers.HasServedCRDVersion(standing, mcs.GroupVersion.Version)
	}
	return theirs.LessThan(mine) || theirs.EqualTo(mine) && theirRevision < myRevision
}

// Decode returns the objects in a YAML stream.
func Decode(data []byte) (objects []client.Object, err error) {
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		obj, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, obj.(client.Object))
	}
}

func (o Options) adapt(obj client.Object) {
	if obj.GetNamespace() != "" {
		obj.SetNamespace(o.Namespace)
	}
	switch obj := obj.(type) {
	case *corev1.Namespace:
		obj.Name = o.Namespace
	case *rbacv1.RoleBinding:
		obj.Subjects[0].Namespace = o.Namespace
	case *rbacv1.ClusterRoleBinding:
		obj.Subjects[0].Namespace = o.Namespace
	case *appsv1.Deployment:
		obj.Spec.Template.Spec.Containers[0].Image = o.Image
	case *admissionv1.ValidatingAdmissionPolicy:
		obj.Name = o.rename(obj.Name)
		obj.Spec.MatchConstraints.NamespaceSelector.MatchLabels[corev1.LabelMetadataName] = o.Namespace
		obj.Spec.MatchConditions[0].Expression = o.rename(obj.Spec.MatchConditions[0].Expression)
		obj.Spec.Variables[0].Expression = o.rename(obj.Spec.Variables[0].Expression)
	case *admissionv1.ValidatingAdmissionPolicyBinding:
		obj.Name, obj.Spec.PolicyName = o.rename(obj.Name), o.rename(obj.Spec.PolicyName)
	case *admissionv1.ValidatingWebhookConfiguration:
		o.adaptWebhook(&obj.Webhooks[0])
	}
}

// rename replaces the default Namespace within a name or an expression.
func (o Options) rename(text string) string {
	return strings.ReplaceAll(text, o.Role.Namespace(), o.Namespace)
}

func (o Options) adaptWebhook(webhook *admissionv1.ValidatingWebhook) {
	for i, c := range webhook.MatchConditions {
		webhook.MatchConditions[i].Expression = o.rename(c.Expression)
	}
	service := webhook.ClientConfig.Service
	service.Namespace = o.Namespace
	if o.WebhookURL != "" {
		webhook.ClientConfig = admissionv1.WebhookClientConfig{URL: new(strings.TrimSuffix(o.WebhookURL, "/") + *service.Path)}
	}
}
