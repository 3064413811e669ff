package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
)

// upgradeOrder has the leader first, since its CRDs must know every field that a member writes.
var upgradeOrder = []manifests.Role{
	manifests.Leader, manifests.ConsulSync, manifests.Member, manifests.Registry, manifests.DNS,
}

// part is one role that is installed in one cluster.
type part struct {
	installation
	// admin acts on its cluster and its Namespace.
	admin   Admin
	context string
}

func (p part) String() string {
	return fmt.Sprintf("the %s in %s, Namespace %s", p.role, cmp.Or(p.context, "this cluster"), p.admin.Namespace)
}

// Upgrade moves every part that is installed in some clusters to this release. It shows all differences
// before it changes anything, and stops at a part that does not become ready.
// The clusters are by their contexts. If the Admin's Namespace is empty, all Namespaces are searched.
func (a Admin) Upgrade(ctx context.Context, clusters map[string]client.Client, image string) error {
	parts, err := a.installedParts(ctx, clusters, strings.TrimSpace(image))
	if err != nil {
		return err
	}
	for _, p := range parts {
		fmt.Fprintf(a.Out, "== Changes to %s\n", p)
		if err := p.admin.printChanges(ctx, p.installation); err != nil {
			return fmt.Errorf("nothing was changed, since %s cannot be upgraded: %w", p, err)
		}
	}
	if a.DryRun {
		return nil
	}
	for _, p := range parts {
		a.sayf("Upgrading %s...", p)
		p.admin.Out = io.Discard // The changes have been shown.
		if err := p.admin.install(ctx, p.installation); err != nil {
			return fmt.Errorf("stopped at %s, so run this again once that is mended: %w", p, err)
		}
		if err := p.admin.awaitRollout(ctx, p.installation); err != nil {
			return fmt.Errorf("stopped at %s, so run this again once that is mended: %w", p, err)
		}
		if !p.hasWorkloads {
			a.sayf("It has no Deployment: if you run `atoll %s` yourself, restart that from this release.", p.role)
		}
	}
	if a.Wait == 0 {
		a.sayf("Every part is applied, and may still be rolling out.")
	} else {
		a.sayf("Every part is upgraded.")
	}
	return nil
}

func (a Admin) installedParts(
	ctx context.Context, clusters map[string]client.Client, image string,
) (parts []part, _ error) {
	a.DryRun = false // What is installed must be read, also for a dry run.
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		a.Client = clusters[name]
		found, err := a.partsIn(ctx, name, image)
		if err != nil {
			return nil, err
		}
		if found == nil {
			return nil, fmt.Errorf("nothing of Atoll is installed in %s: "+
				"check the context and -n, or run `atollctl deploy`", cmp.Or(name, "this cluster"))
		}
		parts = append(parts, found...)
	}
	leadersFirst := func(p part) int { return slices.Index(upgradeOrder, p.role.Beside()) }
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(leadersFirst(a), leadersFirst(b)) })
	return parts, nil
}

// partsIn goes by each role's account, which is there with or without workloads.
func (a Admin) partsIn(ctx context.Context, contextName, image string) (parts []part, _ error) {
	for _, role := range upgradeOrder {
		var accounts corev1.ServiceAccountList
		if err := a.Client.List(ctx, &accounts,
			client.InNamespace(a.Namespace), client.MatchingFields{"metadata.name": role.Account()}); err != nil {
			return nil, err
		}
		for i := range accounts.Items {
			p := part{installation: installation{role: role}, admin: a, context: contextName}
			p.admin.Namespace = accounts.Items[i].Namespace
			if accounts.Items[i].Annotations[helmRelease] != "" {
				return nil, fmt.Errorf("%s belongs to Helm: use `helm upgrade`, as docs/upgrade.md says", p)
			}
			if err := p.plan(ctx, image); err != nil {
				return nil, err
			}
			parts = append(parts, p)
		}
	}
	return parts, nil
}

// helmRelease is on each object that Helm has installed.
const helmRelease = "meta.helm.sh/release-name"

// plan gives the image only to a part that runs one of Atoll's.
func (p *part) plan(ctx context.Context, image string) error {
	installed, err := p.admin.installedContainer(ctx, p.role)
	switch {
	case err != nil:
		return err
	case installed == nil || p.role == manifests.DNS:
		image = ""
	case image == "":
		return fmt.Errorf("%s runs %s: give --image with this release's", p, installed.Image)
	}
	p.installation, err = p.admin.plan(ctx, manifests.Options{Role: p.role, Image: image})
	return err
}
