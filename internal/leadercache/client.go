package leadercache

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/kube"
)

func (c *Cache) newClient(through *http.Client) (client.Client, error) {
	return client.New(c.config, client.Options{HTTPClient: through, Scheme: kube.Scheme, Mapper: mapper})
}

// notingClient enters all that it reads and writes in the Cache's history. A write
// that a restore has undone must end the Cache, even if its event never came.
type notingClient struct {
	client.Client
	cache *Cache
}

func (n notingClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, o ...client.GetOption) error {
	return n.noting(ctx, obj, func() error { return n.Client.Get(ctx, key, obj, o...) })
}

func (n notingClient) List(ctx context.Context, list client.ObjectList, o ...client.ListOption) error {
	return n.noting(ctx, list, func() error { return n.Client.List(ctx, list, o...) })
}

func (n notingClient) Create(ctx context.Context, obj client.Object, o ...client.CreateOption) error {
	return n.noting(ctx, obj, func() error { return n.Client.Create(ctx, obj, o...) })
}

func (n notingClient) Update(ctx context.Context, obj client.Object, o ...client.UpdateOption) error {
	return n.noting(ctx, obj, func() error { return n.Client.Update(ctx, obj, o...) })
}

func (n notingClient) Delete(ctx context.Context, obj client.Object, o ...client.DeleteOption) error {
	// Wait first: a deletion that has yet to be sent need not keep the Cache from resuming.
	if _, err := n.cache.connected(ctx); err != nil {
		return err
	}
	cancel := n.cache.history.expectDeletion(obj.GetUID())
	err := n.Client.Delete(ctx, obj, o...)
	if err != nil {
		cancel()
	}
	return err
}

func (n notingClient) Status() client.SubResourceWriter {
	return notingStatus{SubResourceWriter: n.Client.Status(), client: n}
}

type notingStatus struct {
	client.SubResourceWriter
	client notingClient
}

func (s notingStatus) Update(ctx context.Context, obj client.Object, o ...client.SubResourceUpdateOption) error {
	return s.client.noting(ctx, obj, func() error { return s.SubResourceWriter.Update(ctx, obj, o...) })
}

// noting makes a request that fills in answer, which is an object or a list.
func (n notingClient) noting(ctx context.Context, answer runtime.Object, request func() error) error {
	conn, err := n.cache.connected(ctx)
	if err != nil {
		return err
	}
	if err := request(); err != nil {
		return err
	}
	return n.cache.history.saw(conn, objectsIn(answer)...)
}

func objectsIn(answer runtime.Object) (objects []client.Object) {
	if obj, ok := answer.(client.Object); ok {
		return []client.Object{obj}
	}
	items, _ := meta.ExtractList(answer) // It fails only for what is not a list.
	for _, item := range items {
		objects = append(objects, item.(client.Object))
	}
	return objects
}

// cachedClient reads from the informers.
type cachedClient struct {
	client.Client
	informers client.Reader
}

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, o ...client.GetOption) error {
	return c.informers.Get(ctx, key, obj, o...)
}

func (c cachedClient) List(ctx context.Context, list client.ObjectList, o ...client.ListOption) error {
	return c.informers.List(ctx, list, o...)
}
