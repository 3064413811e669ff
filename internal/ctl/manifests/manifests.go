// Package manifests turns the shipped manifests into the objects of one
// installation. It calls no cluster. It may import apis, config, names and kube's scheme.
package manifests

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcscrd "sigs.k8s.io/mcs-api/config/crd"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/config"
	"atoll.dev/atoll/internal/kube"
)

// Role is a part of Atoll that is installed as a whole.
type Role string

// The values of Role.
const (
	Leader Role = "leader"
	Member Role = "member"
	// Agent is the DaemonSet of the Tunnel path, and Proxy the Deployment of the Proxy path. A Member may include both.
	Agent Role = "agent"
	Proxy Role = "proxy"
	// DNS is a CoreDNS for clusterset.local, beside a Member.
	DNS Role = "dns"
	// Registry is the leased registry, beside a Member.
	Registry Role = "registry"
	// ConsulSync is the catalog sync, beside the Leader.
	ConsulSync Role = "consul-sync"
)

// Namespace returns the role's default Namespace.
func (r Role) Namespace() string {
	if r.Beside() == Leader {
		return v1alpha1.DefaultLeaderNamespace
	}
	return v1alpha1.DefaultMemberNamespace
}

// Beside returns Leader or Member: the one of them that the role is, or runs beside.
func (r Role) Beside() Role {
	if r == Leader || r == ConsulSync {
		return Leader
	}
	return Member
}

// Account names the role's ServiceAccount and Deployment.
func (r Role) Account() string { return "atoll-" + string(r) }

// PodSecurityLabel has the Pod Security level of a Namespace.
const PodSecurityLabel = "pod-security.kubernetes.io/enforce"

// IsRefusal reports whether a cluster does not admit a manifest.
// A policy refuses as Forbidden or Invalid, and a webhook as BadRequest.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// Options describe an installation.
type Options struct {
	Role      Role
	Namespace string
	// Image is the Deployment's. Only DNS has a default: without one the others have no Deployment.
	Image string
	// ClusterIP fixes the address of the role's Service.
	ClusterIP string
	// WebhookURL is where a controller outside the cluster serves the webhook.
	WebhookURL string
	// Agent says whether a Member has its DaemonSet. The default is that it has.
	Agent *bool
	// Proxy says whether a Member has its proxy. The default is that it has not.
	Proxy *bool
	// Args and Env replace those of the same name in the Deployment. One with an empty value is taken out.
	Args []string
	Env  map[string]string
	// Installed is the container of the Deployment that is being upgraded, or nil. What it has beyond the shipped
	// arguments and variables stays.
	Installed *corev1.Container
	// InstalledProxy is the same for a Member's proxy.
	InstalledProxy *corev1.Container
}

// For returns the objects of an installation, in an order in which they can be applied.
func For(o Options) (objects []client.Object, _ error) {
	shipped, err := Decode(bytes.Join(o.documents(), []byte("\n---\n")))
	if err != nil {
		return nil, err
	}
	// Workloads come last, so that their Pods find their rights and configuration.
	var workloads []client.Object
	for _, obj := range shipped {
		o.adapt(obj)
		switch obj.(type) {
		case *corev1.Namespace:
			objects = slices.Insert(objects, 0, obj)
		case *appsv1.Deployment, *appsv1.DaemonSet, *policyv1.PodDisruptionBudget:
			workloads = append(workloads, obj)
		default:
			objects = append(objects, obj)
		}
	}
	if o.Image == "" && o.Role != DNS {
		return objects, nil
	}
	return append(objects, workloads...), nil
}

// Everything returns all the objects that an installation of a role can have.
func Everything(role Role, namespace string) ([]client.Object, error) {
	return For(Options{Role: role, Namespace: namespace, Image: "any", Proxy: new(true)})
}

var mcsCRDs = [][]byte{mcscrd.ServiceExportCRD, mcscrd.ServiceImportCRD}

// documents returns the shipped manifests that the installation needs.
func (o Options) documents() [][]byte {
	switch o.Role {
	case Member:
		// The paths go first, so that an install which is cut short cannot look like one without them.
		return slices.Concat(mcsCRDs, files("crd"), o.pathDocuments(), files("member"))
	case Leader:
		return slices.Concat(files("crd"), files("leader"))
	}
	return files(string(o.Role))
}

func (o Options) pathDocuments() (documents [][]byte) {
	if o.hasAgent() {
		documents = files("agent")
	}
	if ptr.Deref(o.Proxy, false) {
		documents = append(documents, files("proxy")...)
	}
	return documents
}

func (o Options) hasAgent() bool { return o.Role == Member && ptr.Deref(o.Agent, true) }

// files returns the manifests in one directory of config.
func files(dir string) (contents [][]byte) {
	entries, _ := config.Manifests.ReadDir(dir) // They are embedded.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "kustomiz") {
			data, _ := config.Manifests.ReadFile(dir + "/" + entry.Name())
			contents = append(contents, data)
		}
	}
	return contents
}

// Supersedes reports whether ours, an MCS CRD, should replace the existing one. Others may
// use those CRDs, so none is downgraded, and one of no known release only if Atoll cannot work with it.
func Supersedes(ours, existing *apiextensionsv1.CustomResourceDefinition) bool {
	release := func(crd *apiextensionsv1.CustomResourceDefinition) (*version.Version, int) {
		v, _ := version.ParseSemantic(crd.Labels[mcscrd.ReleaseVersionLabel])
		revision, _ := strconv.Atoi(crd.Labels[mcscrd.CustomResourceDefinitionSchemaRevisionLabel])
		return v, revision
	}
	mine, myRevision := release(ours)
	theirs, theirRevision := release(existing)
	if theirs == nil {
		return !apihelpers.HasServedCRDVersion(existing, mcs.GroupVersion.Version)
	}
	return theirs.LessThan(mine) || (theirs.EqualTo(mine) && theirRevision < myRevision)
}

// Decode returns the objects in a YAML stream.
func Decode(data []byte) (objects []client.Object, err error) {
	decoder := serializer.NewCodecFactory(kube.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		if content, _ := yaml.ToJSON(document); string(content) == "null" {
			continue // It is only comments.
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
		if obj.Name != o.Namespace {
			obj.Name = o.Namespace
			obj.Labels = nil // It may have other Pods, which our Pod Security level would shut out.
		} else if o.hasAgent() {
			obj.Labels[PodSecurityLabel] = "privileged"
		}
	case *corev1.Service:
		obj.Spec.ClusterIP = o.ClusterIP
	case *rbacv1.RoleBinding:
		obj.Subjects[0].Namespace = o.Namespace
	case *rbacv1.ClusterRoleBinding:
		obj.Name = o.rename(obj.Name)
		obj.Subjects[0].Namespace = o.Namespace
	case *appsv1.Deployment:
		o.of(obj).adaptContainer(&obj.Spec.Template.Spec.Containers[0])
	case *appsv1.DaemonSet:
		obj.Spec.Template.Spec.Containers[0].Image = o.Image
	case *admissionv1.ValidatingAdmissionPolicy:
		obj.Name = o.rename(obj.Name)
		if selector := obj.Spec.MatchConstraints.NamespaceSelector; selector != nil {
			selector.MatchLabels[corev1.LabelMetadataName] = o.Namespace
		}
	case *admissionv1.ValidatingAdmissionPolicyBinding:
		obj.Name, obj.Spec.PolicyName = o.rename(obj.Name), o.rename(obj.Spec.PolicyName)
		if params := obj.Spec.ParamRef; params != nil {
			params.Namespace = o.rename(params.Namespace)
		}
	case *flowcontrolv1.PriorityLevelConfiguration:
		obj.Name = o.rename(obj.Name)
	case *flowcontrolv1.FlowSchema:
		obj.Name = o.rename(obj.Name)
		obj.Spec.PriorityLevelConfiguration.Name = o.rename(obj.Spec.PriorityLevelConfiguration.Name)
		obj.Spec.Rules[0].Subjects[0].ServiceAccount.Namespace = o.Namespace
	case *admissionv1.ValidatingWebhookConfiguration:
		o.adaptWebhook(&obj.Webhooks[0])
	}
}

// of returns the options for one Deployment. A Member's proxy shares only the image with its controller.
func (o Options) of(deployment *appsv1.Deployment) Options {
	if o.Role == Member && deployment.Name == Proxy.Account() {
		return Options{Image: o.Image, Installed: o.InstalledProxy}
	}
	return o
}

// rename replaces the default Namespace within a name.
func (o Options) rename(text string) string {
	return strings.ReplaceAll(text, o.Role.Namespace(), o.Namespace)
}

func (o Options) adaptWebhook(webhook *admissionv1.ValidatingWebhook) {
	service := webhook.ClientConfig.Service
	service.Namespace = o.Namespace
	if o.WebhookURL != "" {
		webhook.ClientConfig = admissionv1.WebhookClientConfig{
			URL: new(strings.TrimSuffix(o.WebhookURL, "/") + *service.Path),
		}
	}
}
