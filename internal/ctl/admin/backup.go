package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/backup"
	"atoll.dev/atoll/internal/ctl/manifests"
)

// Backup reads all of the leader that its members could not give back.
func (a Admin) Backup(ctx context.Context) (backup.File, error) {
	set, err := a.leaderSet(ctx)
	if err != nil {
		return backup.File{}, err
	}
	var members v1alpha1.MemberClusterList
	if err := a.Client.List(ctx, &members, client.InNamespace(a.Namespace)); err != nil {
		return backup.File{}, err
	}
	sync, err := a.installedContainer(ctx, manifests.ConsulSync)
	if err != nil {
		return backup.File{}, err
	}

	file := backup.File{
		ClusterSet: backup.ClusterSet{Name: set.Name, Namespace: set.Namespace, Spec: set.Spec},
		TakenAt:    time.Now().UTC().Format(time.RFC3339),
	}
	for _, m := range members.Items {
		file.Members = append(file.Members, backup.Member{
			ClusterID: m.Name, Labels: m.Labels, Spec: m.Spec, Grant: m.Status.Grant, State: m.Status.State,
		})
	}
	if sync != nil {
		file.ConsulSync = &backup.ConsulSync{Image: sync.Image, Flags: consulFlags(sync)}
	}
	return file, nil
}

// consulSecrets are those of Consul's variables that hold a credential.
var consulSecrets = []string{"CONSUL_HTTP_TOKEN", "CONSUL_HTTP_AUTH"}

// consulFlags returns those with which `deploy consul-sync` would give a container its settings.
func consulFlags(sync *corev1.Container) (flags []string) {
	for _, arg := range sync.Args {
		if strings.HasPrefix(arg, "--allow-namespaces=") || strings.HasPrefix(arg, "--deny-namespaces=") {
			flags = append(flags, arg)
		}
	}
	for _, variable := range sync.Env {
		isSetting := strings.HasPrefix(variable.Name, "CONSUL_") && !slices.Contains(consulSecrets, variable.Name)
		if isSetting && variable.Value != "" && !strings.Contains(variable.Value, "@") { // A URL may have a password.
			flags = append(flags, "--env="+variable.Name+"="+variable.Value)
		}
	}
	return flags
}
