// Package registrar keeps a record in Atoll's leased registry alive, at whichever replica answers.
package registrar

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/oauth2"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/internal/tokenfile"
)

const (
	// Both are well within the grace that reapers give after an outage.
	longestCall = 2 * time.Second
	pause       = 250 * time.Millisecond
)

// Config says how to reach the registry.
type Config struct {
	// Servers are the URLs of replicas, or of a load balancer in front of them.
	Servers []string
	TLS     rest.TLSClientConfig
	// Token is a Kubernetes token. TokenFile has one instead, and is read again for each call.
	Token, TokenFile string
}

// Registrar calls the registry. It is safe for concurrent use.
type Registrar struct {
	// Replicas has a client for each of the Servers.
	Replicas []rpc.RegistryClient
}

// New makes no call.
func New(c Config) (*Registrar, error) {
	if len(c.Servers) == 0 {
		return nil, errors.New("no server of the registry was given")
	}
	// With HTTP/2 a call that times out would leave its dead connection to the next.
	c.TLS.NextProtos = []string{"http/1.1"}
	config := &rest.Config{TLSClientConfig: c.TLS, BearerToken: c.Token}
	if c.TokenFile != "" {
		if _, err := tokenFile(c.TokenFile).Token(); err != nil {
			return nil, err
		}
		config.Wrap(transport.TokenSourceWrapTransport(tokenFile(c.TokenFile)))
	}
	client, err := rest.HTTPClientFor(config)
	r := &Registrar{}
	for _, server := range c.Servers {
		r.Replicas = append(r.Replicas, rpc.NewRegistryClient(client, server))
	}
	return r, err
}

type tokenFile string

// Token implements oauth2.TokenSource.
func (f tokenFile) Token() (*oauth2.Token, error) {
	token, err := tokenfile.Read(string(f))
	return &oauth2.Token{AccessToken: token}, err
}

// Keep registers a record, renews it every third of its TTL until ctx ends, and then removes it.
// It gives up only if the first registration is refused. told, unless nil, hears the outcome of each attempt.
func (r *Registrar) Keep(ctx context.Context, record *rpc.Record, ttl time.Duration, told func(*rpc.Record, error)) error {
	request, at := &rpc.RegisterRequest{Record: record, Ttl: durationpb.New(ttl)}, rand.IntN(len(r.Replicas))
	var registered bool
	for granted, failures := 3*longestCall, 0; ctx.Err() == nil; {
		began := time.Now()
		// A renewal that was cut short could arrive after the removal, and bring the record back.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(granted/3, longestCall))
		response, err := r.Replicas[at%len(r.Replicas)].Register(call, request)
		if cancel(); !registered && refused(err) {
			return err
		} else if told != nil {
			told(response.GetRecord(), err)
		}
		var wait time.Duration
		if err == nil {
			registered, granted, failures = true, response.GetTtl().AsDuration(), 0
			wait = granted/3 - time.Since(began)
		} else if at, failures = at+1, failures+1; failures%len(r.Replicas) == 0 {
			wait = pause
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return r.remove(context.WithoutCancel(ctx), record, at)
}

func (r *Registrar) remove(ctx context.Context, record *rpc.Record, first int) (err error) {
	for i := range r.Replicas {
		call, cancel := context.WithTimeout(ctx, longestCall)
		_, err = r.Replicas[(first+i)%len(r.Replicas)].Unregister(call, &rpc.UnregisterRequest{Namespace: record.GetNamespace(), Name: record.GetName()})
		if cancel(); err == nil {
			break
		}
	}
	return err
}

func refused(err error) bool {
	return slices.Contains([]connect.Code{
		connect.CodeInvalidArgument, connect.CodeUnauthenticated, connect.CodePermissionDenied, connect.CodeNotFound, connect.CodeUnimplemented,
	}, connect.CodeOf(err)) || errors.As(err, new(*tls.CertificateVerificationError))
}
