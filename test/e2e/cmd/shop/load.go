package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"atoll.dev/atoll/test/e2e/load"
)

// The commands that put load on `shop echo`. Each is bounded by these flags, and ends at the first error.
var (
	connections = flag.Int("connections", 1, "how many connections to make")
	workers     = flag.Int("workers", 1, "how many connections to open at a time")
	duration    = flag.Duration("for", 3*time.Second, "how long to keep them")
)

const exchangeTimeout = 10 * time.Second

func echoTCP(ctx context.Context, port string) {
	listener, err := net.Listen("tcp", ":"+port)
	if err != nil {
		log.Fatal(err)
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			// A plain copy would splice, which takes two more file descriptors for each connection.
			_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 1024))
		}()
	}
}

// exchange sends a byte, and waits for its echo.
func exchange(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(exchangeTimeout)); err != nil {
		return err
	}
	message := []byte{'.'}
	if _, err := conn.Write(message); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, message)
	return err
}

// connect makes the connections. It gives each to use after its first exchange, with the time until then.
func connect(address string, use func(i int, conn net.Conn, took time.Duration)) {
	var group errgroup.Group
	group.SetLimit(*workers)
	for i := range *connections {
		group.Go(func() error {
			began := time.Now()
			conn, err := net.DialTimeout("tcp", address, exchangeTimeout)
			if err == nil {
				err = exchange(conn)
			}
			if err != nil {
				log.Fatalf("connection %d: %v", i, err)
			}
			use(i, conn, time.Since(began))
			return nil
		})
	}
	_ = group.Wait() // None returns an error.
}

// open makes the connections, and says so once all stand.
func open(address string) []net.Conn {
	conns := make([]net.Conn, *connections)
	connect(address, func(i int, conn net.Conn, _ time.Duration) { conns[i] = conn })
	fmt.Fprintln(os.Stderr, load.Established)
	return conns
}

func report(times []time.Duration, began time.Time) {
	slices.Sort(times)
	if err := json.NewEncoder(os.Stdout).Encode(load.Result{
		PerSecond: float64(len(times)) / time.Since(began).Seconds(),
		P50:       times[len(times)/2],
		P99:       times[len(times)*99/100],
	}); err != nil {
		log.Fatal(err)
	}
}

func dial(_ context.Context, address string) {
	began, times := time.Now(), make([]time.Duration, *connections)
	connect(address, func(i int, conn net.Conn, took time.Duration) {
		times[i] = took
		conn.Close()
	})
	report(times, began)
}

func count(_ context.Context, url string) {
	client := &http.Client{Timeout: exchangeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	names := make([]string, *connections)
	var group errgroup.Group
	group.SetLimit(*workers)
	for i := range names {
		group.Go(func() error {
			answer, err := get(client, url)
			names[i], _, _ = strings.Cut(answer, " ")
			return err
		})
	}
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	if err := json.NewEncoder(os.Stdout).Encode(counts); err != nil {
		log.Fatal(err)
	}
}

func chat(ctx context.Context, address string) {
	conns := open(address)
	var times []time.Duration
	began := time.Now()
	for tick := time.Tick(2 * time.Millisecond); ctx.Err() == nil && time.Since(began) < *duration; <-tick {
		sent := time.Now()
		if err := exchange(conns[len(times)%len(conns)]); err != nil {
			log.Fatalf("after %v: %v", time.Since(began), err)
		}
		times = append(times, time.Since(sent))
	}
	report(times, began)
}

func idle(ctx context.Context, address string) {
	conns := open(address)
	pause(ctx)
	began, times := time.Now(), make([]time.Duration, len(conns))
	for i, conn := range conns {
		sent := time.Now()
		if err := exchange(conn); err != nil {
			log.Fatalf("connection %d: %v", i, err)
		}
		times[i] = time.Since(sent)
	}
	report(times, began)
}

func stall(ctx context.Context, address string) {
	const limit = 1 << 30
	conn, err := net.DialTimeout("tcp", address, exchangeTimeout)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	block := make([]byte, 64<<10)
	for sent := 0; err == nil && sent < limit; sent += len(block) {
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second)) // If it fails, so does the write.
		_, err = conn.Write(block)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		log.Fatalf("the stream did not stall: %v", err)
	}
	fmt.Fprintln(os.Stderr, load.Established)
	pause(ctx)
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(*duration):
	}
}
