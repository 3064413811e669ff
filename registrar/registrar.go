// Package registrar keeps a record in Atoll's leased registry alive, at whichever replica answers.
// Programs outside Atoll import it, so its exported API is stable. Of Atoll it imports only the registry's RPC
// interface and internal/textfile.
package registrar

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/internal/textfile"
)

// All are within the least grace that the registry gives to expired records after an outage.
const (
	callTimeout = 2 * time.Second
	// A pause follows each round in which every replica has failed.
	// It grows, or thousands of callers would keep a registry from recovering.
	firstPause, longestPause = 250 * time.Millisecond, 2 * time.Second
)

// refusals are the answers that no retry will change.
var refusals = []connect.Code{
	connect.CodeInvalidArgument,
	connect.CodeUnauthenticated,
	connect.CodePermissionDenied,
	connect.CodeNotFound,
	connect.CodeUnimplemented,
}

// Config says how to reach the registry.
type Config struct {
	// Servers are the URLs of replicas, or of a load balancer in front of them.
	Servers []string
	TLS     rest.TLSClientConfig
	// Token is a Kubernetes token. TokenFile has one instead, and is read again for each call.
	Token, TokenFile string
	// APIServer, if set, is where the ServiceAccount's token in TokenFile is renewed, so that it never
	// runs out. The registry is then shown only tokens for its own audience. Credentials in it are not used.
	APIServer *rest.Config
	// OnWarnings, if set, is told by Keep why a record that is stored gives its Service no endpoint.
	// It is called when the warnings appear or change, and with none when they end.
	OnWarnings func(record *rpc.Record, warnings []string)
}

// Registrar calls the registry. It is safe for concurrent use.
type Registrar struct {
	// Replicas has a client for each of the Servers.
	Replicas []rpc.RegistryClient

	onWarnings func(*rpc.Record, []string)
}

// New returns a Registrar for the given servers. It does not call them.
func New(c Config) (*Registrar, error) {
	if len(c.Servers) == 0 {
		return nil, errors.New("no server of the registry was given")
	}
	if err := textfile.CheckSize(c.TLS.CAFile, textfile.MaxPEM); err != nil {
		return nil, err
	}
	// With HTTP/2 a call that times out would leave its dead connection to the next.
	c.TLS.NextProtos = []string{"http/1.1"}
	config := &rest.Config{TLSClientConfig: c.TLS, BearerToken: c.Token}
	if c.TokenFile != "" || c.APIServer != nil {
		tokens, err := tokenSource(c)
		if err != nil {
			return nil, err
		}
		config.Wrap(transport.TokenSourceWrapTransport(tokens))
	}
	client, err := rest.HTTPClientFor(config)
	r := &Registrar{onWarnings: c.OnWarnings}
	for _, server := range c.Servers {
		r.Replicas = append(r.Replicas, rpc.NewRegistryClient(client, server))
	}
	return r, err
}

// Keep registers a record, renews it every third of its TTL until ctx ends, and then removes it.
// If another process has registered the same name meanwhile, the record stays for that one.
// It gives up only if the first registration is refused. report, unless nil, gets the outcome of each attempt.
func (r *Registrar) Keep(
	ctx context.Context, record *rpc.Record, ttl time.Duration, report func(*rpc.Record, error),
) error {
	request := &rpc.RegisterRequest{Record: record, Ttl: durationpb.New(ttl), Holder: string(uuid.NewUUID())}
	var (
		replica    = rand.IntN(len(r.Replicas))
		interval   = callTimeout // Between renewals. It only bounds the calls until a TTL is granted.
		registered bool
		failures   int
		warnings   []string
		pause      = firstPause
	)
	for ctx.Err() == nil {
		began := time.Now()
		// The call outlives ctx: a renewal that was cancelled could arrive after the removal, and undo it.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(interval, callTimeout))
		response, err := r.Replicas[replica].Register(call, request)
		cancel()
		if !registered && refused(err) {
			return err
		}
		if report != nil {
			report(response.GetRecord(), err)
		}
		if err == nil {
			if r.onWarnings != nil && !slices.Equal(warnings, response.GetWarnings()) {
				warnings = slices.Clone(response.GetWarnings())
				r.onWarnings(response.GetRecord(), response.GetWarnings())
			}
			registered, failures, pause = true, 0, firstPause
			interval = response.GetTtl().AsDuration() / 3
			sleep(ctx, interval-time.Since(began))
		} else {
			replica = (replica + 1) % len(r.Replicas)
			failures++
			if failures%len(r.Replicas) == 0 {
				sleep(ctx, wait.Jitter(pause, 0.5))
				// Once the record can be renewed again, the registry may wait for only one interval.
				pause = min(2*pause, longestPause, interval/2)
			}
		}
	}
	return r.remove(context.WithoutCancel(ctx), request, replica)
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// remove tries each replica in turn, starting at first, and returns the last one's error.
func (r *Registrar) remove(ctx context.Context, registered *rpc.RegisterRequest, first int) (err error) {
	request := &rpc.UnregisterRequest{
		Namespace: registered.GetRecord().GetNamespace(),
		Name:      registered.GetRecord().GetName(),
		Holder:    registered.GetHolder(),
	}
	for _, replica := range slices.Concat(r.Replicas[first:], r.Replicas[:first]) {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		_, err = replica.Unregister(call, request)
		cancel()
		if err == nil {
			return nil
		}
	}
	return err
}

func refused(err error) bool {
	return slices.Contains(refusals, connect.CodeOf(err)) || errors.As(err, new(*tls.CertificateVerificationError))
}
