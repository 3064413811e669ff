package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/paths"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/names"
)

// DeployMember is Deploy for a member whose paths nobody has named. A new install gets
// the proxy, and the agent unless that cannot work. An upgrade keeps what it has.
func (a Admin) DeployMember(ctx context.Context, o manifests.Options) error {
	upgrade, err := a.checkMemberDeploy(ctx, o)
	if err != nil {
		return err
	}
	if !ptr.Deref(o.Agent, true) {
		if err := a.dropAgent(ctx); err != nil {
			return err
		}
	}
	if upgrade {
		return a.Deploy(ctx, o)
	}
	o.Proxy = new(true)
	if o.Agent == nil && !a.DryRun {
		facts, err := paths.Gather(ctx, a.Client, a.Namespace)
		if err != nil {
			return err
		}
		if obstacle := facts.CNIObstacle(); obstacle != "" {
			a.sayf("No tunnel can work here: %s. So the agent is left out.", obstacle)
			o.Agent = new(false)
		}
	}
	return a.Deploy(ctx, o)
}

// DeployPaths is Deploy for a member that is to have what some paths need, and nothing of the others.
func (a Admin) DeployPaths(ctx context.Context, o manifests.Options, wanted []v1alpha1.Path) error {
	if _, err := a.checkMemberDeploy(ctx, o); err != nil {
		return err
	}
	dropped, err := a.droppedParts(ctx, wanted)
	if err != nil {
		return err
	}
	for _, part := range dropped {
		if err := a.Undeploy(ctx, part); err != nil {
			return err
		}
	}
	o.Agent = new(slices.Contains(wanted, v1alpha1.PathTunnel))
	o.Proxy = new(slices.Contains(wanted, v1alpha1.PathProxy))
	return a.Deploy(ctx, o)
}

// checkMemberDeploy makes Deploy's checks before anything is removed. It reports whether a member is installed.
func (a Admin) checkMemberDeploy(ctx context.Context, o manifests.Options) (upgrade bool, _ error) {
	if err := a.validate(o); err != nil || a.DryRun {
		return false, err
	}
	if err := a.requireOwnNamespace(ctx, manifests.Member); err != nil {
		return false, err
	}
	return a.isInstalled(ctx, manifests.Member)
}

// dropAgent is for --agent=false. The member may go on offering the Tunnel path, which is then its network's job.
func (a Admin) dropAgent(ctx context.Context) error {
	if err := a.removeAgents(ctx); err != nil || a.DryRun {
		return err
	}
	controller, err := a.installedContainer(ctx, manifests.Member)
	if err != nil || controller != nil {
		return err
	}
	// Without workloads, its account is what shows the choice.
	return a.remove(ctx, &corev1.ServiceAccount{ObjectMeta: a.meta(names.Agent)})
}

// droppedParts returns what is installed for a path that is not wanted. It fails if peers may still use that path.
func (a Admin) droppedParts(ctx context.Context, wanted []v1alpha1.Path) (dropped []manifests.Role, _ error) {
	if a.DryRun {
		return nil, nil
	}
	set, err := clusterset.Member(ctx, a.Client, a.Namespace)
	if ignoreNoCRD(err) != nil {
		return nil, err
	}
	hasAgent, err := a.hasAgent(ctx)
	if err != nil {
		return nil, err
	}
	hasProxy, err := a.isInstalled(ctx, manifests.Proxy)
	if err != nil {
		return nil, err
	}
	if hasProxy && !hasAgent && slices.Equal(wanted, []v1alpha1.Path{v1alpha1.PathTunnel}) {
		facts, err := paths.Gather(ctx, a.Client, a.Namespace)
		if err != nil {
			return nil, err
		}
		if obstacle := facts.CNIObstacle(); obstacle != "" {
			return nil, fmt.Errorf("%s, so no tunnel can work here: keep the proxy", obstacle)
		}
	}
	for _, part := range []struct {
		path      v1alpha1.Path
		role      manifests.Role
		installed bool
	}{
		{v1alpha1.PathTunnel, manifests.Agent, hasAgent},
		{v1alpha1.PathProxy, manifests.Proxy, hasProxy},
	} {
		if !part.installed || slices.Contains(wanted, part.path) {
			continue
		}
		if err := refuseWhileOffered(set, part.path, wanted, hasAgent && hasProxy); err != nil {
			return nil, err
		}
		dropped = append(dropped, part.role)
	}
	return dropped, nil
}

func (a Admin) hasAgent(ctx context.Context) (bool, error) {
	controller, err := a.installedContainer(ctx, manifests.Member)
	if err != nil {
		return false, err
	}
	agent, err := a.recallAgent(ctx, controller != nil)
	return ptr.Deref(agent, false), err
}

// refuseWhileOffered names the step that must come before a path is taken out. set may be nil.
func refuseWhileOffered(set *v1alpha1.ClusterSet, path v1alpha1.Path, wanted []v1alpha1.Path, hasBoth bool) error {
	if set == nil {
		return nil
	}
	const refusal = "the ClusterSet %s still offers the %s path: %s"
	switch inSpec := slices.Contains(set.Spec.WantedPaths(), path); {
	case !inSpec && !set.Offers(path):
		return nil
	case !inSpec:
		return fmt.Errorf(refusal, set.Name, path, "peers are moving off it, so run this again in 15 seconds")
	case len(wanted) == 0:
		return fmt.Errorf(refusal, set.Name, path, "first run `atollctl leave`, since a member offers at least one")
	case !hasBoth:
		return fmt.Errorf(refusal, set.Name, path,
			"first run `atollctl deploy member --paths tunnel,proxy`, and then `"+patchPathsCommand(set, wanted)+"`")
	}
	return fmt.Errorf(refusal, set.Name, path, "first run `"+patchPathsCommand(set, wanted)+"`")
}

func patchPathsCommand(set *v1alpha1.ClusterSet, offered []v1alpha1.Path) string {
	list, _ := json.Marshal(offered) // Its type cannot fail.
	return fmt.Sprintf(`kubectl -n %s patch clusterset %s --type merge -p '{"spec":{"paths":%s}}'`,
		set.Namespace, set.Name, list)
}

const adviceWithoutAgent = "if this platform allows no privileged Pods, run `atollctl deploy member --paths proxy`"

// withoutAgentAdvice adds the way out to an error, if the platform has refused the agent or its Namespace.
func withoutAgentAdvice(obj client.Object, err error) error {
	_, isAgent := obj.(*appsv1.DaemonSet)
	isPrivileged := obj.GetLabels()[manifests.PodSecurityLabel] == "privileged"
	if manifests.IsRefusal(err) && (isAgent || isPrivileged) {
		return fmt.Errorf("%w; %s", err, adviceWithoutAgent)
	}
	return err
}
