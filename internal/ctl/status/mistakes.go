package status

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/endpoints"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/keys"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport/global"
)

// This file tells of the labels and annotations that do nothing, on objects that have no condition to say so.

// ServiceMistake returns the first key of a Service that Atoll cannot follow, or nil.
func ServiceMistake(service *corev1.Service) *problem.Problem {
	badSetting, _ := problem.Split(endpoints.BadSetting(service)) // It returns only Problems.
	_, badGlobal := global.Reaches(service, false)
	_, badOptOut := export.OptsOut(service)
	return cmp.Or(keys.Mistakes(keys.Service, service), badSetting, badGlobal, badOptOut)
}

// NamespaceMistake is ServiceMistake for a Namespace.
func NamespaceMistake(namespace *corev1.Namespace) *problem.Problem {
	_, unclear := export.Whole(namespace)
	return cmp.Or(keys.Mistakes(keys.Namespace, namespace), unclear)
}

// notDerived leaves out the Services that stand for imports, which may be thousands. It parses, since it is a constant.
var notDerived, _ = labels.Parse(v1alpha1.LabelManagedBy + "!=" + v1alpha1.ManagedByMember)

func (s *Set) gatherMistakes(ctx context.Context, reader client.Reader) error {
	var (
		services   corev1.ServiceList
		namespaces corev1.NamespaceList
		nodes      metav1.PartialObjectMetadataList
	)
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	err := lists{
		&services:   {fromWatchCache(), client.MatchingLabelsSelector{Selector: notDerived}},
		&namespaces: {fromWatchCache()},
		&nodes:      {fromWatchCache()},
	}.read(ctx, reader)
	for i := range services.Items {
		s.addMistake(&services.Items[i], ServiceMistake(&services.Items[i]))
	}
	for i := range namespaces.Items {
		s.addMistake(&namespaces.Items[i], NamespaceMistake(&namespaces.Items[i]))
	}
	for _, node := range nodes.Items {
		s.addMistake(&corev1.Node{ObjectMeta: node.ObjectMeta}, keys.Mistakes(keys.Node, &node))
	}
	if apierrors.IsForbidden(err) {
		return nil // A role for looking at the set need not cover these.
	}
	return err
}

// addMistake adds none that a condition of the object has told of.
func (s *Set) addMistake(obj client.Object, p *problem.Problem) {
	isTold := func(told Problem) bool {
		return told.Object == s.nameOf(obj) && strings.Contains(told.Message, p.Message)
	}
	if p != nil && !slices.ContainsFunc(s.Problems, isTold) {
		s.addProblem(obj, p.Reason, "%s", p.Message)
	}
}
