package status

import (
	"context"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// lists are lists to fill, each with its options.
type lists map[client.ObjectList][]client.ListOption

// read fills them side by side. With thousands of Services they take most of the time.
func (l lists) read(ctx context.Context, reader client.Reader) error {
	var group errgroup.Group
	for list, options := range l {
		group.Go(func() error { return reader.List(ctx, list, options...) })
	}
	return group.Wait()
}

// fromWatchCache has the API server answer from its watch cache,
// which may be a moment behind and is several times as fast as etcd.
func fromWatchCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}
