// Package probe is what the Pods of `atollctl verify` run. It imports nothing of Atoll's.
package probe

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// Port is the server's.
	Port = 8080
	// Bulk comes before a target's host, and asks for a transfer of many full packets each way.
	Bulk     = "bulk:"
	bulkSize = 8 << 20
	// Proxied comes before all else in a target whose server sees a proxy's address, and not the caller's.
	Proxied = "proxied:"

	// targetTimeout covers the time that a new Service takes to arrive, and a cached "no such name" to go.
	targetTimeout  = 40 * time.Second
	attemptTimeout = 10 * time.Second
)

// Serve answers with the caller's address, and as many bytes as it was sent.
func Serve(ctx context.Context) error {
	server := &http.Server{Addr: ":" + strconv.Itoa(Port), ReadTimeout: time.Minute, Handler: http.HandlerFunc(answer)}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

func answer(w http.ResponseWriter, r *http.Request) {
	sent, _ := io.Copy(io.Discard, io.LimitReader(r.Body, bulkSize))
	w.Header().Set("Caller", r.RemoteAddr)
	_, _ = w.Write(make([]byte, sent))
}

// Report calls each target, and leaves as the Pod's termination message
// a JSON list of what went wrong with each, or "".
func Report(ctx context.Context, targets []string) error {
	failures := make([]string, len(targets))
	var all sync.WaitGroup
	for i, target := range targets {
		all.Go(func() {
			if err := callUntilAnswered(ctx, target); err != nil {
				failures[i] = fmt.Sprintf("%.200s", err) // A termination message holds 4 KiB.
			}
		})
	}
	all.Wait()
	message, err := json.Marshal(failures)
	if err != nil {
		return err
	}
	return os.WriteFile(corev1.TerminationMessagePathDefault, message, 0o600)
}

// callUntilAnswered returns the error of the last attempt.
func callUntilAnswered(ctx context.Context, target string) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, time.Second, targetTimeout, true, func(context.Context) (bool, error) {
		last = call(ctx, target)
		return last == nil, nil
	})
	return last
}

// noKeepAlive makes a new connection for each attempt, and uses no proxy.
var noKeepAlive = &http.Client{Timeout: attemptTimeout, Transport: &http.Transport{DisableKeepAlives: true}}

func call(ctx context.Context, target string) error {
	var body []byte
	target, proxied := strings.CutPrefix(target, Proxied)
	host, bulk := strings.CutPrefix(target, Bulk)
	if bulk {
		body = make([]byte, bulkSize)
	}
	var own string
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(c httptrace.GotConnInfo) { own, _, _ = net.SplitHostPort(c.Conn.LocalAddr().String()) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		"http://"+net.JoinHostPort(host, strconv.Itoa(Port)), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := noKeepAlive.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if received, err := io.Copy(io.Discard, response.Body); err != nil || received != int64(len(body)) {
		return fmt.Errorf("got back %d of %d bytes", received, len(body))
	}
	if seen, _, _ := net.SplitHostPort(response.Header.Get("Caller")); seen != own && !proxied {
		return fmt.Errorf("the server saw the caller %s as %s: something masquerades", own, seen)
	}
	return nil
}
