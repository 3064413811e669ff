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

	"atoll.dev/atoll/internal/sandbox"
)

// saveProfiles asks each controller for a profile, such as "heap", if --profiles is given.
func (b bench) saveProfiles(ctx context.Context, name, query string) error {
	if *profiles == "" {
		return nil
	}
	if err := os.MkdirAll(*profiles, 0o750); err != nil {
		return err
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
	var saving sync.WaitGroup
	saving.Go(func() {
		if err := b.saveProfiles(ctx, name, fmt.Sprint("profile?seconds=", int(d.Seconds()))); err != nil {
			fmt.Fprintln(os.Stderr, "no profile:", err)
		}
	})
	return saving.Wait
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
