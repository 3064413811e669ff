package diagnose

import (
	"cmp"
	"context"
	"errors"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/problem"
)

// The checks of what is installed in a cluster.

func (in *installation) crds(ctx context.Context) Finding {
	var (
		total   int
		missing []string
	)
	for _, obj := range in.objects {
		if shipped, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
			total++
			switch existing, err := in.getCRD(ctx, shipped.Name); {
			case err != nil:
				return failed(err)
			case existing == nil || !serves(existing, shipped):
				missing = append(missing, shipped.Name)
			}
		}
	}
	switch {
	case len(missing) == 0:
		return fine("all %d are served", total)
	case !in.deployed:
		return fine("`atollctl deploy %s` will install %d of %d", in.role, len(missing), total)
	}
	return broken("missing or too old: %s: run `atollctl deploy %s`", problem.Few(missing, ", "), in.role)
}

func (in *installation) getCRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	return kube.Get[apiextensionsv1.CustomResourceDefinition](ctx, in, client.ObjectKey{Name: name})
}

// serves reports whether an existing CRD serves the version that Atoll uses of the one that it ships.
func serves(existing, shipped *apiextensionsv1.CustomResourceDefinition) bool {
	used, _ := apihelpers.GetCRDStorageVersion(shipped) // Ours has one.
	if shipped.Spec.Group == mcs.GroupName {
		used = mcs.GroupVersion.Version
	}
	return apihelpers.IsCRDConditionTrue(existing, apiextensionsv1.Established) &&
		apihelpers.HasServedCRDVersion(existing, used)
}

func (in *installation) leaderController(ctx context.Context) Finding {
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
		Spec: v1alpha1.ClusterGatewaySpec{
			NodeName:   "none",
			Gateway:    v1alpha1.Gateway{GatewayIP: "192.0.2.1"},
			InternalIP: "192.0.2.1",
		},
	}, client.DryRunAll)
	switch {
	case err == nil:
		return broken("nothing refuses a second gateway: run `atollctl deploy member`")
	case strings.Contains(err.Error(), "one active gateway"):
		return fine("it refuses a second gateway")
	case apierrors.IsInternalError(err):
		return broken("the API server cannot call it (%v): "+
			"see that the controller runs, and that the control plane reaches its Pods on port 9443", err)
	}
	return failed(err)
}

const uninstallOtherMCS = "two implementations fight over the status of ServiceExports, so uninstall the other"

// otherMCS looks for the objects and the CRDs of another implementation of the MCS API.
func (in *installation) otherMCS(ctx context.Context) Finding {
	switch foreign, err := in.foreignImport(ctx); {
	case err != nil:
		return failed(err)
	case foreign != nil:
		return broken("the %s %s is from %s: "+uninstallOtherMCS,
			kube.KindOf(foreign), client.ObjectKeyFromObject(foreign),
			cmp.Or(foreign.GetLabels()[discoveryv1.LabelManagedBy], "someone else"))
	}
	for _, name := range []string{"clustersets.multicluster.crd.antrea.io", "servicediscoveries.submariner.io"} {
		switch crd, err := in.getCRD(ctx, name); {
		case err != nil:
			return failed(err)
		case crd != nil:
			return broken("the CRD %s is installed: "+uninstallOtherMCS+", or delete what is left of it", name)
		}
	}
	return fine("there is no sign of one")
}

// notOurs selects what the member's controller did not make. It parses, since it is a constant.
var notOurs, _ = labels.Parse(v1alpha1.LabelManagedBy + "!=" + v1alpha1.ManagedByMember)

// foreignImport returns an imported EndpointSlice or a ServiceImport that is not Atoll's, or nil.
func (in *installation) foreignImport(ctx context.Context) (client.Object, error) {
	var (
		imports mcs.ServiceImportList
		copies  discoveryv1.EndpointSliceList
	)
	importsErr := in.List(ctx, &imports, client.MatchingLabelsSelector{Selector: notOurs}, client.Limit(1))
	if meta.IsNoMatchError(importsErr) {
		importsErr = nil // Without the CRD there are none.
	}
	err := errors.Join(importsErr, in.List(ctx, &copies,
		client.MatchingLabelsSelector{Selector: notOurs}, client.Limit(1), client.HasLabels{mcs.LabelServiceName}))
	switch {
	case len(copies.Items) > 0:
		return &copies.Items[0], err
	case len(imports.Items) > 0:
		return &imports.Items[0], err
	}
	return nil, err
}
