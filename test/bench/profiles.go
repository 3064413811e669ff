package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"atoll.dev/atoll/internal/sandbox"
)

// saveProfiles asks each controller for a profile, such as "heap", if --profiles is given.
func (b bench) saveProfiles(ctx context.Context, name, query string) error {
	if *profiles == "" {
		return nil
	}
	var group errgroup.Group
	for _, p := range append(b.controllers(), b.Leader.ConsulSyncs...) {
		file := filepath.Join(*profiles, fmt.Sprintf("%s-%s.pprof", name, p.Name()))
		group.Go(func() error { return saveProfile(ctx, p, query, file) })
	}
	return group.Wait()
}

// profileCPU saves the controllers' next while. The result waits for that.
func (b bench) profileCPU(ctx context.Context, name string, d time.Duration) (wait func()) {
	return meanwhile(func() error {
		return b.saveProfiles(ctx, name, fmt.Sprint("profile?seconds=", int(d.Seconds())))
	})
}

// profileServers is profileCPU for the API servers.
func (b bench) profileServers(ctx context.Context, name string, d time.Duration) (wait func()) {
	return meanwhile(func() error {
		var group errgroup.Group
		for _, c := range b.Clusters {
			file := filepath.Join(*profiles, fmt.Sprintf("%s-%s-apiserver.pprof", name, c.Name))
			group.Go(func() error { return saveServerProfile(ctx, c, d, file) })
		}
		return group.Wait()
	})
}

// meanwhile runs save in the background, if --profiles is given. A failure spoils no figure, so it is only printed.
func meanwhile(save func() error) (wait func()) {
	var saving sync.WaitGroup
	if *profiles == "" {
		return saving.Wait
	}
	saving.Go(func() {
		if err := save(); err != nil {
			fmt.Fprintln(os.Stderr, "no profile:", err)
		}
	})
	return saving.Wait
}

func saveServerProfile(ctx context.Context, c *sandbox.Cluster, d time.Duration, file string) error {
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	profile, err := clientset.RESTClient().Get().
		AbsPath("/debug/pprof/profile").
		Param("seconds", fmt.Sprint(int(d.Seconds()))).
		DoRaw(ctx)
	if err != nil {
		return err
	}
	return os.WriteFile(file, profile, 0o600)
}

func saveProfile(ctx context.Context, p *sandbox.Process, query, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.ProfileURL+query, http.NoBody)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(file, profile, 0o600)
}
