package diagnose

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/problem"
)

// leastKubernetes is the first to have the CEL functions of the CRDs.
var leastKubernetes = version.MajorMinor(1, 31)

// CheckOptions say what to check.
type CheckOptions struct {
	// Clients and Versions are by the name of their context.
	Clients  map[string]client.Client
	Versions map[string]discovery.ServerVersionInterface
	// Role is what a cluster without Atoll is meant to be, and Namespace is where Atoll is, if not in the default.
	Role      manifests.Role
	Namespace string
	// Join, if set, is the credential with which the one cluster is about to join.
	Join *join.Credentials
}

// installation is one role in one cluster.
type installation struct {
	*cluster
	role      manifests.Role
	namespace string
	// deployed is set once the role's manifests are there.
	deployed bool
	// objects are those manifests.
	objects []client.Object
	// image is the controller's, if it runs as a Deployment.
	image string
}

// Check looks at each cluster, before Atoll is installed there or after.
func Check(ctx context.Context, o CheckOptions) (findings []Finding) {
	var all []*installation
	for _, c := range survey(ctx, o.Clients) {
		var found []*installation
		found, c.err = c.installations(ctx, o)
		if all = append(all, found...); c.err != nil {
			findings = append(findings, c.unreadable())
		}
	}
	for _, in := range all {
		note := func(subject string, f Finding) { findings = append(findings, f.of(subject, in.context)) }
		note("versions", in.versions(o.Versions[in.context], all))
		note("CRDs", in.crds(ctx))
		note("permissions", in.permissions(ctx))
		if in.role == manifests.Leader {
			note("controller", in.leading(ctx))
			continue
		}
		way, published := in.wayToLeader(ctx, o.Join)
		note("leader", way)
		note("CIDRs", in.networks(ctx, all, published))
		note("gateway", in.candidates(ctx))
		note("webhook", in.webhook(ctx))
		if in.member == nil {
			note("DNS", notVisible("it is checked once the cluster has joined"))
		} else {
			note("DNS", in.dns(ctx))
		}
		note("other MCS", in.rivals(ctx))
	}
	return findings
}

// installations returns those that stand, or else the one that is meant to.
func (c *cluster) installations(ctx context.Context, o CheckOptions) (all []*installation, _ error) {
	for role, set := range map[manifests.Role]*v1alpha1.ClusterSet{manifests.Leader: c.leader, manifests.Member: c.member} {
		in := &installation{cluster: c, role: role, namespace: cmp.Or(kube.OrNew(set).Namespace, o.Namespace, role.Namespace())}
		key := client.ObjectKey{Namespace: in.namespace, Name: role.Account()}
		account, noAccount := kube.Get[corev1.ServiceAccount](ctx, c, key)
		controller, noController := kube.Get[appsv1.Deployment](ctx, c, key)
		objects, err := manifests.For(manifests.Options{Role: role, Namespace: in.namespace, Image: "any"})
		if err := errors.Join(c.err, noAccount, noController, err); err != nil {
			return nil, cmp.Or(c.err, err)
		}
		if in.deployed, in.objects = account != nil || set != nil, objects; controller != nil {
			in.image = controller.Spec.Template.Spec.Containers[0].Image
		}
		all = append(all, in)
	}
	slices.SortFunc(all, func(a, b *installation) int { return cmp.Compare(a.role, b.role) })
	bare := !all[0].deployed && !all[1].deployed
	return slices.DeleteFunc(all, func(in *installation) bool {
		return !in.deployed && (!bare || in.role != o.Role) && (o.Join == nil || in.role != manifests.Member)
	}), nil
}

func (in *installation) versions(server discovery.ServerVersionInterface, all []*installation) Finding {
	info, err := server.ServerVersion()
	if err != nil {
		return failed(err)
	}
	if running, err := version.ParseGeneric(info.GitVersion); err == nil && running.LessThan(leastKubernetes) {
		return broken("Kubernetes %s is too old: upgrade to %s or later", info.GitVersion, leastKubernetes)
	}
	for _, other := range all {
		if ours, theirs := in.release(), other.release(); other.role == manifests.Leader && ours != nil && theirs != nil && theirs.LessThan(ours) {
			return broken("it runs %s, and the leader the older %s: upgrade the leader first", in.image, other.image)
		}
	}
	if !in.deployed {
		return fine("Kubernetes %s is recent enough for a %s", info.GitVersion, in.role)
	}
	return fine("Kubernetes %s, %s %s", info.GitVersion, in.role, cmp.Or(in.image, "with no Deployment"))
}

// release is nil unless the image's tag is a version.
func (in *installation) release() *version.Version {
	name, _, _ := strings.Cut(in.image, "@")
	release, _ := version.ParseGeneric(name[strings.LastIndex(name, ":")+1:])
	return release
}

func (in *installation) crds(ctx context.Context) Finding {
	var wanting []string
	var total int
	for _, obj := range in.objects {
		if ours, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
			standing, err := kube.Get[apiextensionsv1.CustomResourceDefinition](ctx, in, client.ObjectKeyFromObject(ours))
			if err != nil {
				return failed(err)
			}
			stored, _ := apihelpers.GetCRDStorageVersion(ours) // Ours has one.
			if ours.Spec.Group == mcs.GroupName {
				stored = mcs.GroupVersion.Version
			}
			if total++; standing == nil || !apihelpers.IsCRDConditionTrue(standing, apiextensionsv1.Established) || !apihelpers.HasServedCRDVersion(standing, stored) {
				wanting = append(wanting, ours.Name)
			}
		}
	}
	switch {
	case len(wanting) == 0:
		return fine("all %d are served", total)
	case !in.deployed:
		return fine("`atollctl deploy %s` will install %d of %d", in.role, len(wanting), total)
	}
	return broken("missing or too old: %s: run `atollctl deploy %s`", problem.Few(wanting, ", "), in.role)
}

func (in *installation) leading(ctx context.Context) Finding {
	if in.leader == nil {
		return notVisible("it is checked once `atollctl init` has made the set")
	}
	if err := status.Controller(ctx, in, in.leader); err != nil {
		return failed(err)
	}
	return fine("it leads the set %s", in.leader.Name)
}

// webhook asks for a gateway that it must refuse, as a dry run.
func (in *installation) webhook(ctx context.Context) Finding {
	if !in.deployed {
		return notVisible("it is checked once Atoll is installed")
	}
	err := in.Create(ctx, &v1alpha1.ClusterGateway{
		ObjectMeta: metav1.ObjectMeta{Namespace: in.namespace, Name: "atollctl-check"},
		Spec:       v1alpha1.ClusterGatewaySpec{NodeName: "none", Gateway: v1alpha1.Gateway{GatewayIP: "192.0.2.1"}, InternalIP: "192.0.2.1"},
	}, client.DryRunAll)
	switch {
	case err == nil:
		return broken("nothing refuses a second gateway: run `atollctl deploy member`")
	case strings.Contains(err.Error(), "one active gateway"):
		return fine("it refuses a second gateway")
	case apierrors.IsInternalError(err):
		return broken("the API server cannot call it (%v): see that the controller runs, and that the control plane reaches its Pods on port 9443", err)
	}
	return failed(err)
}

// rivals looks for the work of another implementation of the MCS API.
func (in *installation) rivals(ctx context.Context) Finding {
	foreign, _ := labels.Parse(v1alpha1.LabelManagedBy + "!=" + v1alpha1.ManagedByMember) // It is a constant.
	others := []client.ListOption{client.MatchingLabelsSelector{Selector: foreign}, client.Limit(1)}
	var imports mcs.ServiceImportList
	var copies discoveryv1.EndpointSliceList
	noImports := in.List(ctx, &imports, others...)
	if meta.IsNoMatchError(noImports) {
		noImports = nil
	}
	if err := errors.Join(noImports, in.List(ctx, &copies, append(others, client.HasLabels{mcs.LabelServiceName})...)); err != nil {
		return failed(err)
	}
	const fix = "two implementations fight over the status of ServiceExports, so uninstall the other"
	var sign client.Object
	if len(copies.Items) > 0 {
		sign = &copies.Items[0]
	} else if len(imports.Items) > 0 {
		sign = &imports.Items[0]
	}
	if sign != nil {
		return broken("the %s %s is from %s: "+fix, kube.KindOf(sign), client.ObjectKeyFromObject(sign), cmp.Or(sign.GetLabels()[discoveryv1.LabelManagedBy], "someone else"))
	}
	for _, name := range []string{"clustersets.multicluster.crd.antrea.io", "servicediscoveries.submariner.io"} {
		if crd, err := kube.Get[apiextensionsv1.CustomResourceDefinition](ctx, in, client.ObjectKey{Name: name}); err != nil {
			return failed(err)
		} else if crd != nil {
			return broken("the CRD %s is installed: "+fix+", or delete what is left of it", name)
		}
	}
	return fine("there is no sign of one")
}
