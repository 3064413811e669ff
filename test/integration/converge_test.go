package integration

import (
	"context"
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
)

// frozen writes to a real API server, and reads from a cache that has stopped.
type frozen struct {
	client.Client
	shows *corev1.ConfigMap
}

func (f *frozen) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if f.shows == nil {
		return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
	}
	f.shows.DeepCopyInto(obj.(*corev1.ConfigMap))
	return nil
}

var _ = Describe("A Writer with a stale cache", func() {
	var (
		target object[corev1.ConfigMap, *corev1.ConfigMap]
		cache  *frozen
		writer *converge.Writer[corev1.ConfigMap, *corev1.ConfigMap]
	)
	adding := func(data map[string]string) converge.Decide[corev1.ConfigMap] {
		return func(current *corev1.ConfigMap) *corev1.ConfigMap {
			wanted := kube.OrNew(current)
			wanted.Data = kube.OrEmpty(wanted.Data)
			maps.Copy(wanted.Data, data)
			return wanted
		}
	}
	BeforeEach(func() {
		target = own[corev1.ConfigMap](leader, "converge")
		cache = &frozen{Client: leader.Client, shows: &corev1.ConfigMap{Data: map[string]string{"a": "1"}}}
		cache.shows.Labels = converge.OwnedBy("test")
		target.create(cache.shows)
		writer = converge.For[corev1.ConfigMap](converge.NewCluster(cache, leader.Client), converge.OwnedBy("test"))
	})

	It("loses an update to the newer object, and decides again on a live read", func() {
		target.edit(func(m *corev1.ConfigMap) { m.Data["b"] = "2" })
		Expect(writer.Converge(ctx, target.Key, adding(map[string]string{"c": "3"}))).NotTo(BeNil())
		Expect(target.get().Data).To(Equal(map[string]string{"a": "1", "b": "2", "c": "3"}))
	})

	It("loses a delete to the newer object, and decides again on a live read", func() {
		target.edit(func(m *corev1.ConfigMap) { m.Data["keep"] = "yes" })
		var saw []string
		Expect(writer.Converge(ctx, target.Key, func(current *corev1.ConfigMap) *corev1.ConfigMap {
			saw = append(saw, current.Data["keep"])
			if current.Data["keep"] == "" {
				return nil
			}
			return current
		})).NotTo(BeNil())
		Expect(saw).To(Equal([]string{"", "yes"}))
		Expect(target.read()).To(beStill(cache.shows))
	})

	It("does not delete someone else's object that has replaced its own", func() {
		target.remove()
		target.create(&corev1.ConfigMap{})
		Expect(writer.Converge(ctx, target.Key, converge.Remove)).To(BeNil())
		Expect(target.read()).NotTo(BeNil())
		addB := adding(map[string]string{"b": "2"})
		Expect(writer.Converge(ctx, target.Key, addB)).Error().To(HaveField("Reason", v1alpha1.ReasonNameTaken))
	})

	It("does not update an object that began to terminate unseen", func() {
		target.stick()
		_, err := writer.Converge(ctx, target.Key, adding(map[string]string{"b": "2"}))
		Expect(err).To(And(
			HaveField("Reason", v1alpha1.ReasonTerminating),
			MatchError(ContainSubstring("example.com/hold")),
		))
		Expect(target.get().Data).NotTo(HaveKey("b"))
	})

	It("updates an object that it has not seen yet, and keeps others' labels", func() {
		cache.shows = nil
		target.edit(func(m *corev1.ConfigMap) { m.Labels["team"] = "blue" })
		addB := adding(map[string]string{"b": "2"})
		Expect(writer.Converge(ctx, target.Key, addB)).To(HaveField("Labels", HaveKey("team")))
		Expect(target.get().Data).To(HaveLen(2))
	})

	It("neither repeats its own write, nor misses the one that undoes it", func() {
		first, err := writer.Converge(ctx, target.Key, adding(map[string]string{"a": "2"}))
		Expect(err).NotTo(HaveOccurred())
		same := adding(map[string]string{"a": "2"})
		Expect(writer.Converge(ctx, target.Key, same)).To(HaveField("ResourceVersion", first.ResourceVersion))
		Expect(writer.Converge(ctx, target.Key, adding(map[string]string{"a": "1"}))).NotTo(BeNil())
		Expect(target.get().Data).To(HaveKeyWithValue("a", "1"))
	})

	It("does not let a stale source win", func() {
		source := map[bool]string{false: "stale", true: "1"}
		Expect(writer.ConvergeLive(ctx, target.Key, func(live bool) (converge.Decide[corev1.ConfigMap], error) {
			return adding(map[string]string{"a": source[live]}), nil
		})).To(HaveField("ResourceVersion", cache.shows.ResourceVersion))
	})

	It("reports an object that the API server rejects as a Problem", func() {
		invalid := adding(map[string]string{"no spaces": "x"})
		Expect(writer.Converge(ctx, target.Key, invalid)).Error().To(HaveField("Reason", v1alpha1.ReasonRejected))
	})
})
