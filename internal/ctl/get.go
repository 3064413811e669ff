package ctl

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
)

// listing is one thing that `get` shows.
type listing[T client.Object] struct {
	// names are the command's name and its aliases.
	names []string
	short string
	// roles are those whose default Namespaces are searched without -n.
	roles   []manifests.Role
	newList func() client.ObjectList
	options []client.ListOption
	// name is what users call an object. The default is its own name.
	name func(T) string
	// headers and row are the columns between the name and the age.
	headers []string
	row     func(T) []string
	// lookUp, unless nil, ends a row with cells that come from other objects.
	lookUp func(context.Context, client.Reader, T) ([]string, error)
	// footer, unless nil, prints more about an object, below the table.
	footer func(context.Context, *cli, T) error
}

func (c *cli) get() *cobra.Command {
	return group("get", "List Atoll's objects",
		clusterSets.command(c),
		members.command(c),
		memberTokens.command(c),
		gateways.command(c),
		clusterInfoImports.command(c),
		resourceExports.command(c),
		resourceImports.command(c),
		c.getServices(),
		c.getAccess(),
	)
}

func (l listing[T]) command(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:               l.names[0] + " [NAME...]",
		Aliases:           l.names[1:],
		Short:             l.short,
		ValidArgsFunction: l.complete(c),
	}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every Namespace")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, wanted []string) error {
		namespaces := c.namespaces(*everywhere, l.roles...)
		all, err := l.list(cmd.Context(), c, namespaces)
		if err != nil {
			return err
		}
		if len(all) == 0 && len(l.roles) == 1 {
			if err := c.checkRole(cmd.Context(), l.roles[0]); err != nil {
				return err
			}
		}
		items, err := pick(all, l.nameOf, wanted, l.names[0]+" "+where(namespaces))
		if err != nil {
			return err
		}
		if *format == "json" || *format == "yaml" {
			return printObjects(c.Out, *format, items, len(wanted) == 1)
		}
		if len(items) == 0 {
			fmt.Fprintf(c.ErrOut, "No %s found %s.\n", l.names[0], where(namespaces))
			return nil
		}
		if err := l.printTable(cmd.Context(), c, items, *format == "wide", *everywhere); err != nil {
			return err
		}
		if l.footer == nil {
			return nil
		}
		for _, item := range items {
			if err := l.footer(cmd.Context(), c, item); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func (c *cli) checkRole(ctx context.Context, role manifests.Role) error {
	cluster, err := c.client()
	if err != nil {
		return err
	}
	return admin.Admin{Client: cluster, Namespace: c.namespace(role)}.CheckRole(ctx, role)
}

// namespaces returns where to look. The empty Namespace is all.
func (c *cli) namespaces(everywhere bool, roles ...manifests.Role) []string {
	if everywhere {
		return []string{metav1.NamespaceAll}
	}
	return slices.Compact(mapSlice(roles, c.namespace))
}

// where ends the message about a search that found nothing.
func where(namespaces []string) string {
	if namespaces[0] == metav1.NamespaceAll {
		return "in any Namespace: check --context"
	}
	return "in Namespace " + strings.Join(namespaces, " or ") + ": check --context and -n"
}

func (l listing[T]) list(ctx context.Context, c *cli, namespaces []string) (items []T, err error) {
	reader, err := c.client()
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		list := l.newList()
		if err := reader.List(ctx, list, append(slices.Clip(l.options), client.InNamespace(namespace))...); err != nil {
			return nil, err
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			items = append(items, item.(T))
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (l listing[T]) nameOf(item T) string {
	if l.name != nil {
		return l.name(item)
	}
	return item.GetName()
}

func (l listing[T]) complete(c *cli) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		items, _ := l.list(cmd.Context(), c, c.namespaces(false, l.roles...)) // An error leaves nothing to offer.
		return mapSlice(items, l.nameOf), cobra.ShellCompDirectiveNoFileComp
	}
}

func (l listing[T]) printTable(ctx context.Context, c *cli, items []T, wide, everywhere bool) error {
	reader, err := c.client()
	if err != nil {
		return err
	}
	// The Namespace is shown only where it can differ.
	withNamespace := everywhere || items[0].GetNamespace() != items[len(items)-1].GetNamespace()
	headers := slices.Concat([]string{when(withNamespace, "Namespace"), "Name"}, l.headers, []string{"Age"})
	rows := make([][]string, len(items))
	for i, item := range items {
		var lookedUp []string
		if l.lookUp != nil {
			if lookedUp, err = l.lookUp(ctx, reader, item); err != nil {
				return err
			}
		}
		rows[i] = slices.Concat(
			[]string{item.GetNamespace(), l.nameOf(item)},
			l.row(item),
			lookedUp,
			[]string{age(new(item.GetCreationTimestamp()))},
		)
	}
	return printTable(c.Out, wide, headers, rows)
}

// printObjects prints as kubectl does: a List, unless one object was asked for by name.
func printObjects[T client.Object](out io.Writer, format string, items []T, single bool) error {
	list := &metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []runtime.RawExtension{}}
	for _, item := range items {
		kind, err := apiutil.GVKForObject(item, kube.Scheme)
		if err != nil {
			return err
		}
		item.GetObjectKind().SetGroupVersionKind(kind)
		item.SetManagedFields(nil)
		list.Items = append(list.Items, runtime.RawExtension{Object: item})
	}
	if single && len(items) == 1 {
		return printValue(out, format, items[0])
	}
	return printValue(out, format, list)
}
