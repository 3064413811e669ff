package dataplane

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
)

// newDialer returns one whose connections come from the replica's own address.
// So a replica that is bound to loopback can reach nothing else.
func (p *Proxy) newDialer(network string) *net.Dialer {
	from := netip.AddrPortFrom(p.Address.Addr(), 0)
	switch {
	case from.Addr().IsUnspecified():
		return &net.Dialer{}
	case network == "udp":
		return &net.Dialer{LocalAddr: net.UDPAddrFromAddrPort(from)}
	}
	return &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(from)}
}

var errNotRemote = errors.New("that is no address of another cluster")

// connectToPeer dials an address that a peer has published, through the HTTP proxy if there is one.
func (p *Proxy) connectToPeer(ctx context.Context, address string) (net.Conn, error) {
	if err := p.checkRemote(address); err != nil {
		return nil, err
	}
	dialer := p.newDialer("tcp")
	if p.ProxyFor != nil {
		via, err := p.ProxyFor(&url.URL{Scheme: "https", Host: address})
		if err != nil {
			return nil, err
		}
		if via != nil {
			return connectThrough(ctx, dialer, via, address)
		}
	}
	dialer.Control = func(_, resolved string, _ syscall.RawConn) error { return p.checkRemote(resolved) }
	return dialer.DialContext(ctx, "tcp", address)
}

// checkRemote refuses an IP that leads into this Pod or its Node, since the address is a peer's input. A name passes.
func (p *Proxy) checkRemote(address string) error {
	to, err := netip.ParseAddrPort(address)
	onLoopback := to.Addr().IsLoopback() && p.Address.Addr().IsLoopback()
	if err == nil && !to.Addr().IsGlobalUnicast() && !onLoopback {
		return errNotRemote
	}
	return nil
}

var defaultProxyPorts = map[string]string{"http": "80", "https": "443"}

// maxConnectAnswer bounds the headers with which an HTTP proxy answers.
const maxConnectAnswer = 64 << 10

// connectThrough asks an HTTP proxy for a connection to address.
func connectThrough(ctx context.Context, dialer *net.Dialer, via *url.URL, address string) (net.Conn, error) {
	defaultPort, known := defaultProxyPorts[via.Scheme]
	if !known {
		return nil, fmt.Errorf("HTTPS_PROXY has the scheme %q, not http or https", via.Scheme)
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort)))
	if err != nil {
		return nil, fmt.Errorf("the HTTP proxy %s: %s", via.Host, describe(err))
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname()})
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := askToConnect(conn, via.User, address); err != nil {
		conn.Close()
		return nil, fmt.Errorf("the HTTP proxy %s: %s", via.Host, describe(cmp.Or(ctx.Err(), err)))
	}
	return conn, nil
}

func askToConnect(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{},
	}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// A TLS server waits for its client, so the buffer takes nothing of the link's.
	reader := bufio.NewReader(io.LimitReader(conn, maxConnectAnswer))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // Its body is the link.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
