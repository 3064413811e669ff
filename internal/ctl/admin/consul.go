package admin

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
)

// DeployConsulSync installs the catalog sync, for the Namespaces that are allowed and not denied.
func (a Admin) DeployConsulSync(ctx context.Context, o manifests.Options, allow, deny []string) error {
	if err := names.CleanNamespaces(allow, deny); err != nil {
		return err
	}
	if o.Image != "" && o.Env["CONSUL_HTTP_ADDR"] == "" {
		return errors.New("say where Consul is: --env CONSUL_HTTP_ADDR=https://consul.example.com:8501")
	}
	if o.Env["CONSUL_HTTP_TOKEN"] != "" {
		return errors.New("a Deployment is no place for a token: put it into the Secret atoll-consul, " +
			"and give --env CONSUL_HTTP_TOKEN_FILE=/etc/consul/token")
	}
	if !a.DryRun {
		if err := a.requireDeployed(ctx, manifests.Leader); err != nil {
			return err
		}
	}
	if len(allow) > 0 {
		o.Args = append(o.Args, "--allow-namespaces="+strings.Join(allow, ","))
	}
	if len(deny) > 0 {
		o.Args = append(o.Args, "--deny-namespaces="+strings.Join(deny, ","))
	}
	return a.Deploy(ctx, o)
}

// removeConsulCondition follows the sync's uninstall, after which nobody would keep the condition up to date.
func (a Admin) removeConsulCondition(ctx context.Context) error {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if set == nil || a.DryRun {
		return ignoreNoCRD(err)
	}
	_, err = writer[v1alpha1.ClusterSet](a.Client, nil).Status(ctx, a.key(set.Name), func(set *v1alpha1.ClusterSet) {
		meta.RemoveStatusCondition(&set.Status.Conditions, v1alpha1.ConditionConsulSynced)
	})
	return err
}
