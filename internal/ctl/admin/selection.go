package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// Selection is some Services of one Namespace: those that are named, all, or those with some labels.
type Selection struct {
	Names    []string
	All      bool
	Selector string
}

func (s Selection) validate() error {
	if (len(s.Names) > 0) == (s.All || s.Selector != "") {
		return errors.New("give the Services' names, or else --all or -l")
	}
	for _, name := range s.Names {
		if err := names.ValidateLabel("name", name); err != nil {
			return err
		}
	}
	return nil
}

// matching returns the Services that a Selection without names stands for.
func (a Admin) matching(ctx context.Context, s Selection) ([]corev1.Service, error) {
	selector, err := labels.Parse(s.Selector)
	if err != nil {
		return nil, fmt.Errorf("-l is no label selector: %w", err)
	}
	var list corev1.ServiceList
	err = a.Client.List(ctx, &list, client.InNamespace(a.Namespace), client.MatchingLabelsSelector{Selector: selector})
	return list.Items, err
}

// toExport returns the names of a Selection, without those that are passed over unless they are named.
func (a Admin) toExport(ctx context.Context, s Selection) (selected []string, _ error) {
	if err := s.validate(); err != nil || len(s.Names) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(s.Names))), err
	}
	services, err := a.matching(ctx, s)
	if err != nil {
		return nil, err
	}
	var passedOver []string
	for i := range services {
		if optsOut, _ := export.OptsOut(&services[i]); optsOut || export.PassedOver(&services[i]) {
			passedOver = append(passedOver, services[i].Name)
		} else {
			selected = append(selected, services[i].Name)
		}
	}
	if passedOver != nil {
		a.sayf("Passed over, as derived, ExternalName or opted out: %s.", problem.Few(passedOver, ", "))
	}
	if selected == nil {
		return nil, fmt.Errorf("no Service to export matches in Namespace %s: check -n, -l and --context", a.Namespace)
	}
	return selected, nil
}
