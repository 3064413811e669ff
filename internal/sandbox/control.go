package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Verb is what can be done to a process of a running sandbox.
type Verb string

// The values of Verb.
const (
	Start Verb = "start"
	Stop  Verb = "stop"
)

// socketPointer is a file with the path of the control socket. The socket itself
// is in a temporary directory, since its path may have only about 100 bytes.
func socketPointer(dir string) string { return filepath.Join(stateDir(dir), "control") }

func dialControl(ctx context.Context, dir string) (net.Conn, error) {
	socket, err := os.ReadFile(socketPointer(dir))
	if err != nil {
		return nil, err
	}
	return (&net.Dialer{}).DialContext(ctx, "unix", string(socket))
}

// serveControl claims the sandbox's directory, and serves Control until closeControl is called.
func (s *Sandbox) serveControl() error {
	if conn, err := dialControl(context.Background(), s.Dir); err == nil {
		defer conn.Close()
		return fmt.Errorf("a sandbox is already running in %s: stop it, or give another --dir", s.Dir)
	}
	if err := os.MkdirAll(stateDir(s.Dir), 0o700); err != nil {
		return err
	}
	private, err := os.MkdirTemp("", "atoll-")
	if err != nil {
		return err
	}
	listener, err := net.Listen("unix", filepath.Join(private, "control"))
	if err != nil {
		return errors.Join(err, os.Remove(private))
	}

	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           http.HandlerFunc(s.handleControl),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	go server.Serve(listener) //nolint:errcheck // It ends with Shutdown.
	s.closeControl = func() {
		cancel()
		_ = server.Shutdown(context.Background())
		_ = os.RemoveAll(private)
	}
	return os.WriteFile(socketPointer(s.Dir), []byte(listener.Addr().String()), 0o600)
}

func (s *Sandbox) handleControl(w http.ResponseWriter, r *http.Request) {
	var known []string
	for _, p := range s.Processes() {
		known = append(known, p.name)
	}
	switch i := slices.Index(known, r.FormValue("process")); {
	case i < 0:
		http.Error(w,
			fmt.Sprintf("the sandbox has no process %q: it has %s", r.FormValue("process"), strings.Join(known, ", ")),
			http.StatusNotFound)
	case Verb(r.FormValue("verb")) == Stop:
		s.Processes()[i].Stop()
	default:
		if err := s.Processes()[i].Start(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// Control starts or stops a process of the sandbox that runs in dir, and waits until that is so.
func Control(ctx context.Context, dir string, verb Verb, process string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		"http://sandbox/?"+url.Values{"verb": {string(verb)}, "process": {process}}.Encode(), http.NoBody)
	if err != nil {
		return err
	}
	c := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dialControl(ctx, dir) },
	}}
	response, err := c.Do(request)
	if err != nil {
		return fmt.Errorf("no sandbox is running in %s: give the --dir of `atollctl sandbox up`", dir)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(answer)))
	}
	return err
}
