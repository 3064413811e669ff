package ctl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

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
	// more prints, below the table, what else there is to say of an object.
	more func(context.Context, *cli, T) error
}

func (c *cli) get() *cobra.Command {
	return group("get", "List Atoll's objects", clusterSets.command(c), members.command(c), memberTokens.command(c),
		gateways.command(c), clusterInfoImports.command(c), resourceExports.command(c), resourceImports.command(c), c.getServices())
}

func (l listing[T]) command(c *cli) *cobra.Command {
	cmd := &cobra.Command{Use: l.names[0] + " [NAME...]", Aliases: l.names[1:], Short: l.short, ValidArgsFunction: l.complete(c)}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every Namespace")
	format := outputFlag(cmd, "wide", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, wanted []string) error {
		namespaces := c.namespaces(*everywhere, l.roles...)
		items, err := l.list(cmd.Context(), c, namespaces)
		if err != nil {
			return err
		}
		if items, err = pick(items, l.nameOf, wanted, l.names[0]+" "+where(namespaces)); err != nil {
			return err
		}
		switch {
		case *format == "json" || *format == "yaml":
			return printObjects(c, *format, items, len(wanted) == 1)
		case len(items) == 0:
			fmt.Fprintf(c.ErrOut, "No %s found %s.\n", l.names[0], where(namespaces))
			return nil
		}
		err = l.printTable(c, items, *format == "wide", *everywhere)
		for i := 0; i < len(items) && l.more != nil && err == nil; i++ {
			err = l.more(cmd.Context(), c, items[i])
		}
		return err
	}
	return cmd
}

// namespaces returns where to look. The empty Namespace is all.
func (c *cli) namespaces(everywhere bool, roles ...manifests.Role) (namespaces []string) {
	if everywhere {
		return []string{metav1.NamespaceAll}
	}
	for _, role := range roles {
		namespaces = append(namespaces, c.namespace(role))
	}
	return slices.Compact(namespaces)
}

// where tells of a search that found nothing.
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
		found, err := meta.ExtractList(list)
		if err != nil {
			return nil, err
		}
		for _, item := range found {
			items = append(items, item.(T))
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
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		items, _ := l.list(cmd.Context(), c, c.namespaces(false, l.roles...)) // With an error there is nothing to offer.
		for _, item := range items {
			names = append(names, l.nameOf(item))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (l listing[T]) printTable(c *cli, items []T, wide, everywhere bool) error {
	first := 1
	if everywhere || items[0].GetNamespace() != items[len(items)-1].GetNamespace() {
		first = 0
	}
	var rows [][]string
	for _, item := range items {
		rows = append(rows, slices.Concat([]string{item.GetNamespace(), l.nameOf(item)}, l.row(item), []string{age(new(item.GetCreationTimestamp()))})[first:])
	}
	return printTable(c.Out, wide, slices.Concat([]string{"Namespace", "Name"}, l.headers, []string{"Age"})[first:], rows)
}

// printObjects prints as kubectl does: a List, unless one object was asked for by name.
func printObjects[T client.Object](c *cli, format string, items []T, single bool) error {
	printer, err := genericclioptions.NewJSONYamlPrintFlags().ToPrinter(format)
	if err != nil {
		return err
	}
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
		return printer.PrintObj(items[0], c.Out)
	}
	return printer.PrintObj(list, c.Out)
}
