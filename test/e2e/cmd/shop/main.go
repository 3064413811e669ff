// Command shop is the lab's workload.
//
//	shop serve NAME   answers HTTP on port 8080 with NAME and the caller's address
//	shop call URL     calls URL over a new connection every 50 ms, and prints a line for each call
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: shop serve NAME | shop call URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if os.Args[1] == "serve" {
		serve(ctx, os.Args[2])
	} else {
		call(ctx, os.Args[2])
	}
}

func serve(ctx context.Context, name string) {
	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintln(w, name, caller)
	})}
	go func() { log.Print(server.ListenAndServe()) }()
	<-ctx.Done()
	_ = server.Shutdown(context.Background())
}

// call prints when each call began and ended, in milliseconds, and then the answer or "failed" and why.
// Calls overlap, so that one which hangs hides no other, and none is tried again.
func call(ctx context.Context, url string) {
	client := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; {
		began := <-tick
		go func() {
			answer, err := get(client, url)
			if err != nil {
				answer = "failed " + err.Error()
			}
			fmt.Println(began.UnixMilli(), time.Now().UnixMilli(), answer)
		}()
	}
}

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body)), err
}
