package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
)

// DeployConsulSync installs the catalog sync, for the Namespaces that are allowed and not denied.
// A list that is nil stays as it is.
func (a Admin) DeployConsulSync(ctx context.Context, o manifests.Options, allow, deny []string) error {
	if err := names.CleanNamespaces(allow, deny); err != nil {
		return err
	}
	if o.Env["CONSUL_HTTP_TOKEN"] != "" {
		return errors.New("a Deployment is no place for a token: put it into the Secret atoll-consul, " +
			"and give --env CONSUL_HTTP_TOKEN_FILE=/etc/consul/token")
	}
	if allow != nil {
		o.Args = append(o.Args, "--allow-namespaces="+strings.Join(allow, ","))
	}
	if deny != nil {
		o.Args = append(o.Args, "--deny-namespaces="+strings.Join(deny, ","))
	}
	if !a.DryRun {
		if err := a.requireDeployed(ctx, manifests.Leader); err != nil {
			return err
		}
	}
	if err := a.requireConsulAddress(ctx, o); err != nil {
		return err
	}
	if !a.DryRun {
		if err := a.endPurge(ctx); err != nil {
			return err
		}
	}
	return a.Deploy(ctx, o)
}

// requireConsulAddress refuses a first Deployment that would not know where Consul is.
func (a Admin) requireConsulAddress(ctx context.Context, o manifests.Options) error {
	if o.Image == "" || o.Env["CONSUL_HTTP_ADDR"] != "" {
		return nil
	}
	installed, err := a.installedContainer(ctx, o.Role)
	if err != nil || installed != nil {
		return err
	}
	return errors.New("say where Consul is: --env CONSUL_HTTP_ADDR=https://consul.example.com:8501")
}

// UndeployConsulSync uninstalls the sync. Entries that it leaves would pass for ever, so purge or keep must say so.
func (a Admin) UndeployConsulSync(ctx context.Context, purge, keep bool) error {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if ignoreNoCRD(err) != nil {
		return err
	}
	// The condition is there from the sync's first round until its uninstall.
	hasRun := set != nil && meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionConsulSynced) != nil
	switch {
	case !hasRun || keep:
	case purge:
		if err := a.purgeConsul(ctx, set); err != nil {
			return err
		}
	case !set.Status.ConsulEmpty:
		return errors.New("the set has entries in Consul, which would pass for ever, even when their endpoints die: " +
			"give --purge to remove them, or --keep to leave them")
	}
	return a.Undeploy(ctx, manifests.ConsulSync)
}

// purgeConsul has the sync itself remove its entries, since only it can reach Consul. The
// annotation outlasts the uninstall, or a replica that is still ending would put them back.
func (a Admin) purgeConsul(ctx context.Context, set *v1alpha1.ClusterSet) error {
	if a.DryRun {
		a.sayf("would remove the set's entries from Consul")
		return nil
	}
	if a.Wait == 0 {
		return errors.New("--purge must wait for the sync before it uninstalls it: leave out --wait=false")
	}
	if err := a.annotate(ctx, set, v1alpha1.AnnotationConsulPurge, "true"); err != nil {
		return err
	}
	return a.await(ctx, "the sync to remove its entries", func(ctx context.Context) (string, error) {
		err := a.Client.Get(ctx, a.key(set.Name), set)
		synced := kube.OrNew(meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionConsulSynced))
		if synced.Reason == v1alpha1.ReasonPurged {
			return "", err
		}
		return fmt.Sprintf("see `atollctl status`; if the sync cannot run, give --keep, "+
			"and then run `atoll consul-sync --purge --clusterset %s`", set.Name), err
	})
}

// endPurge lets a sync that is deployed again register the set.
func (a Admin) endPurge(ctx context.Context) error {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if set == nil || set.Annotations[v1alpha1.AnnotationConsulPurge] == "" {
		return ignoreNoCRD(err)
	}
	before := client.MergeFrom(set.DeepCopy())
	delete(set.Annotations, v1alpha1.AnnotationConsulPurge)
	return a.Client.Patch(ctx, set, before)
}

// removeConsulCondition follows the sync's uninstall, after which nobody would keep the condition up to date.
func (a Admin) removeConsulCondition(ctx context.Context) error {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if set == nil || a.DryRun {
		return ignoreNoCRD(err)
	}
	_, err = writer[v1alpha1.ClusterSet](a.Client, nil).Status(ctx, a.key(set.Name), func(set *v1alpha1.ClusterSet) {
		meta.RemoveStatusCondition(&set.Status.Conditions, v1alpha1.ConditionConsulSynced)
		set.Status.ConsulEmpty = false
	})
	return err
}
