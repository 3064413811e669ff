// Command shop is the lab's workload.
//
//	shop serve NAME   answers HTTP on port 8080 with NAME and the caller's address, and echoes UDP there
//	shop hold PORT    answers slowly, and keeps listening for a while after SIGTERM
//	shop call URL     calls URL over a new connection every 50 ms, and prints a line for each call
//	shop ping ADDRESS sends a datagram to ADDRESS every 10 ms, and prints each echo
//	shop echo PORT    echoes TCP
//
// These put load on an echo. Their flags follow the address.
//
//	shop dial ADDRESS  times the first byte of new connections
//	shop chat ADDRESS  times a byte every 2 ms, on connections that stand
//	shop idle ADDRESS  leaves connections idle, and then times a byte on each
//	shop stall ADDRESS sends until it can send no more, and never reads
//
// This takes the same flags.
//
//	shop count URL calls a `shop serve` over new connections, and prints how often each name answered
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

func main() {
	commands := map[string]func(context.Context, string){
		"serve": serve, "hold": hold, "call": call, "ping": ping,
		"echo": echoTCP, "dial": dial, "chat": chat, "idle": idle, "stall": stall, "count": count,
	}
	if len(os.Args) < 3 || commands[os.Args[1]] == nil {
		log.Fatalf("usage: shop %s ARGUMENT [FLAGS]", strings.Join(slices.Sorted(maps.Keys(commands)), "|"))
	}
	_ = flag.CommandLine.Parse(os.Args[3:]) // It exits on an error.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	commands[os.Args[1]](ctx, os.Args[2])
}

// listen serves a port in the background.
func listen(port string, handler http.HandlerFunc) *http.Server {
	server := &http.Server{Addr: ":" + port, ReadHeaderTimeout: time.Minute, Handler: handler}
	go func() { log.Print(server.ListenAndServe()) }()
	return server
}

func serve(ctx context.Context, name string) {
	server := listen("8080", func(w http.ResponseWriter, r *http.Request) {
		caller, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintln(w, name, caller)
	})
	go echo()
	<-ctx.Done()
	_ = server.Shutdown(context.Background())
}

func echo() {
	socket, err := net.ListenPacket("udp", ":8080")
	if err != nil {
		log.Fatal(err)
	}
	datagram := make([]byte, 64<<10)
	for n, from, err := socket.ReadFrom(datagram); err == nil; n, from, err = socket.ReadFrom(datagram) {
		_, _ = socket.WriteTo(datagram[:n], from) // One that cannot be sent is lost like any other.
	}
}

func ping(ctx context.Context, address string) {
	socket, err := net.Dial("udp", address)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for ctx.Err() == nil {
			_, _ = io.Copy(os.Stdout, socket) // An ICMP error ends only this read.
		}
	}()
	for n, tick := 0, time.Tick(10*time.Millisecond); ctx.Err() == nil; n++ {
		<-tick
		fmt.Fprintf(socket, "seq=%d\n", n)
	}
}

// hold answers with its Pod's UID and a word: "fine", "finishing" if SIGTERM came while
// the call was open, or "late" if the call began long after that.
func hold(ctx context.Context, port string) {
	const (
		answerDelay = time.Second
		lateAfter   = 3 * time.Second
		exitAfter   = 7 * time.Second
	)
	late, over := make(chan struct{}), make(chan struct{})
	context.AfterFunc(ctx, func() {
		time.AfterFunc(lateAfter, func() { close(late) })
		time.AfterFunc(exitAfter, func() { close(over) })
	})
	listen(port, func(w http.ResponseWriter, _ *http.Request) {
		word := "fine"
		select {
		case <-late:
			word = "late"
		case <-time.After(answerDelay):
			if ctx.Err() != nil {
				word = "finishing"
			}
		}
		fmt.Fprintln(w, os.Getenv("POD_UID"), word)
	})
	<-over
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
