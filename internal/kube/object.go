package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Object is a pointer to the API type T.
type Object[T any] interface {
	*T
	client.Object
}

// OrNew returns current, or an empty object if there is none.
func OrNew[T any](current *T) *T {
	if current == nil {
		return new(T)
	}
	return current
}

// OrEmpty returns labels or annotations that can be written to.
func OrEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

// Get returns the object at key, or nil if there is none.
func Get[T any, P Object[T]](
	ctx context.Context, reader client.Reader, key client.ObjectKey, opts ...client.GetOption,
) (*T, error) {
	obj := new(T)
	if err := reader.Get(ctx, key, P(obj), opts...); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// Peek is Get without the copy. The result may be a cache's own, and must not be changed.
func Peek[T any, P Object[T]](ctx context.Context, reader client.Reader, key client.ObjectKey) (*T, error) {
	return Get[T, P](ctx, reader, key, client.UnsafeDisableDeepCopy)
}

// Version returns the resourceVersion of obj, or "" for nil.
func Version[T any, P Object[T]](obj *T) string {
	if obj == nil {
		return ""
	}
	return P(obj).GetResourceVersion()
}
