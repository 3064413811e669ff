package kube

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Index finds objects of type T by a key. They are the cache's own, and must not be changed.
// A List through the client copies each item, which would make one change in a large Service cost as much as the
// whole Service.
type Index[T client.Object] struct {
	name    string
	indexer toolscache.Indexer
}

// NewIndex adds an index to an informer.
func NewIndex[T client.Object](
	informer toolscache.SharedIndexInformer, name string, keys func(T) []string,
) (Index[T], error) {
	err := informer.AddIndexers(toolscache.Indexers{
		name: func(obj any) ([]string, error) { return keys(obj.(T)), nil },
	})
	return Index[T]{name, informer.GetIndexer()}, err
}

// AddIndex adds an index to a cache that holds kind in all Namespaces.
func AddIndex[T client.Object](
	informers cache.Informers, kind T, name string, keys func(T) []string,
) (Index[T], error) {
	informer, err := informers.GetInformer(context.Background(), kind, cache.BlockUntilSynced(false))
	if err != nil {
		return Index[T]{}, err
	}
	return NewIndex(informer.(toolscache.SharedIndexInformer), name, keys)
}

// NewStore is AddIndex for one who needs only Has and All. It costs no memory.
func NewStore[T client.Object](informers cache.Informers, kind T) (Index[T], error) {
	informer, err := informers.GetInformer(context.Background(), kind, cache.BlockUntilSynced(false))
	if err != nil {
		return Index[T]{}, err
	}
	return Index[T]{indexer: informer.(toolscache.SharedIndexInformer).GetIndexer()}, nil
}

// Has reports whether there is an object with a Namespace and a name.
func (i Index[T]) Has(name client.ObjectKey) bool {
	_, exists, _ := i.indexer.GetByKey(name.String()) // It never fails.
	return exists
}

// Get returns the objects with a key, in no order.
func (i Index[T]) Get(key string) []T {
	found, _ := i.indexer.ByIndex(i.name, key) // It fails only for an index that does not exist.
	return typed[T](found)
}

// Any reports whether any object has a key.
func (i Index[T]) Any() bool { return len(i.indexer.ListIndexFuncValues(i.name)) > 0 }

// All returns every object of the kind, in no order.
func (i Index[T]) All() []T { return typed[T](i.indexer.List()) }

func typed[T client.Object](found []any) []T {
	objects := make([]T, len(found))
	for n, obj := range found {
		objects[n] = obj.(T)
	}
	return objects
}
