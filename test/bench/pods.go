package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/figures"
	"atoll.dev/atoll/test/harness"
)

// measurePods changes one Pod of a Service that has a Pod selector, and is not exported.
func measurePods(ctx context.Context) error {
	fmt.Println("\nOne Pod of a Service with a Pod selector changes")
	return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
		few, _, err := b.changeOnePod(ctx, 200)
		if err != nil {
			return err
		}
		many, idle, err := b.changeOnePod(ctx, 2000)
		if err != nil {
			return err
		}
		record(figures.AtMost("One Pod of a Pod selector changes, among 2,000 against 200",
			many.cpuSeconds/few.cpuSeconds, 2, "%.2f times").
			Beside("%.1f ms of CPU against %.1f", many.cpuSeconds*1000, few.cpuSeconds*1000))
		record(figures.AtMost("A change of that Pod which does not matter", idle.reconciles, 0, "%.1f reconciles"))
		return nil
	})
}

// changeOnePod returns what a change of its readiness costs, and one of an annotation.
func (b bench) changeOnePod(ctx context.Context, pods int) (readiness, annotation cost, err error) {
	namespace := fmt.Sprint("pods-", pods)
	pod := func(i int) harness.Object[corev1.Pod, *corev1.Pod] {
		return harness.In[corev1.Pod](b.east, namespace, fmt.Sprint("pod-", i))
	}
	run := func(i int, ready bool) error {
		return harness.RunPod(ctx, pod(i), "cart", b.east.PodIP(1+i), map[int32]bool{80: ready})
	}
	if err := b.makeNamespace(ctx, namespace); err != nil {
		return cost{}, cost{}, err
	}
	if err := each(pods, func(i int) error { return run(i, true) }); err != nil {
		return cost{}, cost{}, err
	}
	service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	service.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: "app=cart"}
	if err := harness.In[corev1.Service](b.east, namespace, "cart").Create(ctx, service); err != nil {
		return cost{}, cost{}, err
	}

	readiness, err = b.costOfEach(ctx, namespace, func(n int) error { return run(0, n%2 == 1) })
	if err != nil {
		return cost{}, cost{}, err
	}
	annotation, err = b.costOfEach(ctx, namespace+"-idle", func(n int) error {
		return pod(0).Edit(ctx, func(p *corev1.Pod) {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, "note", fmt.Sprint(n))
		})
	})
	return readiness, annotation, err
}
