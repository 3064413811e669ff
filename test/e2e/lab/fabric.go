//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/vishvananda/netns"
)

// fabric is the network between nodes: a namespace with a bridge for each cluster, and a router between them.
type fabric struct {
	namespace netns.NsHandle
	// proxy, on the host's loopback, is the one way in. It leads only to the API servers.
	proxy    *http.Server
	proxyURL string
	servers  []string
}

func newFabric(l *Lab) (*fabric, error) {
	f := &fabric{}
	for _, c := range l.Clusters() {
		f.servers = append(f.servers, c.Server())
	}
	script, err := render(l, "fabric.sh")
	if err != nil {
		return nil, err
	}
	if err := restoringNamespace(func() (err error) {
		f.namespace, err = netns.New()
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot make a network namespace: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, f.namespace.Close())
	}
	f.proxy = &http.Server{Handler: f, ReadHeaderTimeout: time.Minute}
	f.proxyURL = "http://" + listener.Addr().String()
	go f.proxy.Serve(listener) //nolint:errcheck // It ends with Close.
	_, err = f.run(context.Background(), string(script))
	return f, err
}

// restoringNamespace lets do change the network namespace of its thread, and changes it back.
func restoringNamespace(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	defer home.Close()
	return errors.Join(do(), netns.Set(home))
}

// within runs do in the fabric. So do the sockets and the processes that it makes.
func (f *fabric) within(do func() error) error {
	return restoringNamespace(func() error {
		if err := netns.Set(f.namespace); err != nil {
			return err
		}
		return do()
	})
}

func (f *fabric) run(ctx context.Context, script string) (printed string, err error) {
	err = f.within(func() (err error) {
		printed, err = output(exec.CommandContext(ctx, "bash", "-euc", script))
		return err
	})
	return printed, err
}

// ServeHTTP serves CONNECT.
func (f *fabric) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || !slices.Contains(f.servers, r.Host) {
		http.Error(w, "this proxy leads only to the lab's API servers", http.StatusForbidden)
		return
	}
	var inside net.Conn
	if err := f.within(func() (err error) {
		inside, err = net.DialTimeout("tcp", r.Host, 2*time.Second)
		return err
	}); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer inside.Close()
	outside, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer outside.Close()
	fmt.Fprint(outside, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(inside, outside)
		inside.Close()
	}()
	_, _ = io.Copy(outside, inside)
}

func (f *fabric) close() error { return errors.Join(f.proxy.Close(), f.namespace.Close()) }
