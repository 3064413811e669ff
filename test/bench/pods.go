package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

// measurePods changes one Pod of a Service that has a Pod selector, and is not exported.
func measurePods(ctx context.Context) error {
	fmt.Println("\nOne Pod of a Service with a Pod selector changes")
	return inSandbox(ctx, sandbox.Options{}, func(ctx context.Context, b bench) error {
		for _, pods := range []int{200, 2000} {
			if err := b.changeOnePod(ctx, pods); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b bench) changeOnePod(ctx context.Context, pods int) error {
	namespace := fmt.Sprint("pods-", pods)
	pod := func(i int) harness.Object[corev1.Pod, *corev1.Pod] {
		return harness.In[corev1.Pod](b.east, namespace, fmt.Sprint("pod-", i))
	}
	run := func(i int, ready bool) error {
		return harness.RunPod(ctx, pod(i), "cart", b.east.PodIP(1+i), map[int32]bool{80: ready})
	}
	if err := b.makeNamespace(ctx, namespace); err != nil {
		return err
	}
	if err := each(pods, func(i int) error { return run(i, true) }); err != nil {
		return err
	}
	service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	service.Annotations = map[string]string{v1alpha1.AnnotationPodSelector: "app=cart"}
	if err := harness.In[corev1.Service](b.east, namespace, "cart").Create(ctx, service); err != nil {
		return err
	}

	readiness, err := b.costOfEach(ctx, func(n int) error { return run(0, n%2 == 1) })
	if err != nil {
		return err
	}
	annotation, err := b.costOfEach(ctx, func(n int) error {
		return pod(0).Edit(ctx, func(p *corev1.Pod) {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, "note", fmt.Sprint(n))
		})
	})
	fmt.Printf("  %4d Pods   its readiness: %5.1f ms of CPU, %.1f requests   "+
		"an annotation: %5.1f ms, %.1f reconciles\n",
		pods, readiness.cpuSeconds*1000, readiness.requests, annotation.cpuSeconds*1000, annotation.reconciles)
	return err
}
