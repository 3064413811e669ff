//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// powerSocket is where the lab in a directory takes the requests of Power.
func powerSocket(dir string) string { return filepath.Join(dir, "work", "power") }

// Power turns a node of the lab that runs in dir "on" or "off", from any process.
func Power(ctx context.Context, dir, state, node string) error {
	dial := func(context.Context, string, string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", powerSocket(dir))
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.PostForm("http://lab", url.Values{"state": {state}, "node": {node}})
	if err != nil {
		return fmt.Errorf("no lab answers in %q: give its directory with --dir: %w", dir, err)
	}
	defer response.Body.Close()
	complaint, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(complaint)))
	}
	return err
}

// servePower answers Power until the result is shut down.
func (l *Lab) servePower() (*http.Server, error) {
	listener, err := net.Listen("unix", powerSocket(l.Dir))
	if err != nil {
		return nil, err
	}
	handle := func(w http.ResponseWriter, r *http.Request) {
		if err := l.power(r.FormValue("state"), r.FormValue("node")); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(handle), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends with Shutdown.
	return server, nil
}

func (l *Lab) power(state, name string) error {
	var all []string
	for _, c := range l.Clusters() {
		for _, n := range c.Nodes {
			switch {
			case n.Name != name:
				all = append(all, n.Name)
			case state == "on":
				return n.PowerOn()
			case state == "off":
				return n.PowerOff()
			default:
				return fmt.Errorf("the power is on or off, not %q", state)
			}
		}
	}
	return fmt.Errorf("there is no node %q: the lab has %s", name, strings.Join(all, ", "))
}
