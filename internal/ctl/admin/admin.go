// Package admin does what an administrator asks for: it installs Atoll, and creates and removes sets and members.
// Every operation can be repeated, and checks what it can before it changes anything.
//
// The CLI and the sandbox share it. It may import apis and internal, but parses no flags.
package admin

import (
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/membership/clusterset"
)

// Admin acts on one Namespace of one cluster.
type Admin struct {
	Client    client.Client
	Namespace string
	// Proxies gives, by an API server's URL, the proxy through which this machine reaches it.
	Proxies map[string]string
	// Out gets the progress or, in a dry run, the manifests.
	Out    io.Writer
	DryRun bool
	// Wait is how long to wait for a result. Zero does not wait.
	Wait time.Duration
}

func (a Admin) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: a.Namespace, Name: name}
}

func (a Admin) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Namespace, Name: name}
}

// sayf prints progress. In a dry run that is a comment, so the output stays YAML.
func (a Admin) sayf(format string, args ...any) {
	if a.DryRun {
		format = "# " + format
	}
	fmt.Fprintf(a.Out, format+"\n", args...)
}

// donef prints a result, which a dry run does not have.
func (a Admin) donef(format string, args ...any) {
	if !a.DryRun {
		a.sayf(format, args...)
	}
}

// leaderSet returns the set that this Namespace leads.
func (a Admin) leaderSet(ctx context.Context) (*v1alpha1.ClusterSet, error) {
	set, err := clusterset.Leader(ctx, a.Client, a.Namespace)
	if set == nil && err == nil {
		return nil, fmt.Errorf("no set is led from Namespace %s: "+
			"use the leader's --context and -n, or run `atollctl init` first", a.Namespace)
	}
	return set, err
}

// requireDeployed says what to do if the role's manifests are not in the Namespace.
func (a Admin) requireDeployed(ctx context.Context, role manifests.Role) error {
	err := a.Client.Get(ctx, a.key(role.Account()), &corev1.ServiceAccount{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	if otherRole := a.CheckRole(ctx, role); otherRole != nil {
		return fmt.Errorf("%w, or run `atollctl deploy %s` first to make it both", otherRole, role)
	}
	return fmt.Errorf("the %s is not installed in Namespace %s: run `atollctl deploy %[1]s` first", role, a.Namespace)
}
