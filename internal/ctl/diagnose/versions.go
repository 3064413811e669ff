package diagnose

import (
	"context"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// minKubernetes is the first to have the CEL functions of the CRDs.
var minKubernetes = version.MajorMinor(1, 31)

// workload is a part of an installation that runs Atoll's image.
type workload struct {
	role  manifests.Role
	image string
	// oldPods counts those that a rollout has yet to replace.
	oldPods int32
}

// workloadsOf has the parts of each role, with its controller first.
var workloadsOf = map[manifests.Role][]manifests.Role{
	manifests.Leader: {manifests.Leader, manifests.ConsulSync},
	manifests.Member: {manifests.Member, manifests.Agent, manifests.Proxy, manifests.Registry},
}

func (c *cluster) readWorkloads(ctx context.Context, role manifests.Role, namespace string) (all []workload, _ error) {
	for _, part := range workloadsOf[role] {
		key := client.ObjectKey{Namespace: namespace, Name: part.Account()}
		if part == manifests.Agent {
			agents, err := kube.Get[appsv1.DaemonSet](ctx, c, key)
			if err != nil {
				return nil, err
			}
			if agents != nil {
				oldPods := agents.Status.CurrentNumberScheduled - agents.Status.UpdatedNumberScheduled
				all = append(all, workload{part, imageOf(&agents.Spec.Template.Spec), oldPods})
			}
			continue
		}
		deployment, err := kube.Get[appsv1.Deployment](ctx, c, key)
		if err != nil {
			return nil, err
		}
		if deployment != nil {
			oldPods := deployment.Status.Replicas - deployment.Status.UpdatedReplicas
			all = append(all, workload{part, imageOf(&deployment.Spec.Template.Spec), oldPods})
		}
	}
	return all, nil
}

// imageOf passes over a sidecar that someone has put first.
func imageOf(pod *corev1.PodSpec) string {
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "atoll" })
	return pod.Containers[max(i, 0)].Image
}

func (in *installation) versions(server discovery.ServerVersionInterface, all []*installation) Finding {
	info, err := server.ServerVersion()
	if err != nil {
		return failed(err)
	}
	if running, err := version.ParseGeneric(info.GitVersion); err == nil && running.LessThan(minKubernetes) {
		return broken("Kubernetes %s is too old: upgrade to %s or later", info.GitVersion, minKubernetes)
	}
	switch {
	case !in.deployed:
		return fine("Kubernetes %s is recent enough for a %s", info.GitVersion, in.role)
	case len(in.workloads) == 0:
		return fine("Kubernetes %s, %s with no Deployment", info.GitVersion, in.role)
	}

	first := in.workloads[0]
	for _, other := range all {
		if other.role == manifests.Leader && len(other.workloads) > 0 && other.workloads[0].isOlderThan(first) {
			return broken("it runs %s, and the leader the older %s: upgrade the leader first",
				first.image, other.workloads[0].image)
		}
	}
	var parts []string
	for _, w := range in.workloads {
		switch {
		case w.tag() != first.tag():
			return broken("the %s runs %s, and the %s %s: run `atollctl upgrade --image IMAGE` to move every part",
				first.role, first.image, w.role, w.image)
		case w.oldPods > 0:
			return broken("the %s has %d Pods from before its last change: see `kubectl -n %s get pods`",
				w.role, w.oldPods, in.namespace)
		}
		parts = append(parts, string(w.role))
	}
	return fine("Kubernetes %s, %s %s", info.GitVersion, strings.Join(parts, ", "), first.image)
}

// tag leaves out the repository, which may be a mirror. An image that has a digest alone is known by that.
func (w workload) tag() string {
	name, digest, _ := strings.Cut(path.Base(w.image), "@")
	if _, tag, tagged := strings.Cut(name, ":"); tagged {
		return tag
	}
	return name + digest
}

// isOlderThan is false unless both tags are versions.
func (w workload) isOlderThan(other workload) bool {
	a, errA := version.ParseGeneric(w.tag())
	b, errB := version.ParseGeneric(other.tag())
	return errA == nil && errB == nil && a.LessThan(b)
}
