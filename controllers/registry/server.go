package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/kube/converge"
)

const (
	// maxRequest is many times the largest record.
	maxRequest = 16 << 10
	// shutdownTimeout is how long the calls in flight get to finish. Callers that are cut off go to another replica.
	shutdownTimeout = 2 * time.Second
)

// Limits are what one replica allows.
type Limits struct {
	// Rate is calls a second by one user, Records is for one Namespace, and Watches is in all.
	Rate, Records, Watches int
}

// Setup adds a replica to mgr, which was made with CacheOptions.
// It listens once its cache is full, with the certificate in certDir.
func Setup(mgr manager.Manager, address, certDir string, limits Limits) error {
	certificate, err := certwatcher.New(
		filepath.Join(certDir, corev1.TLSCertKey), filepath.Join(certDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return err
	}
	service, err := newService(mgr, limits)
	if err != nil {
		return err
	}
	s := &server{address: address, certificate: certificate, service: service}
	return errors.Join(mgr.Add(certificate), mgr.Add(s), mgr.AddReadyzCheck("listening", s.checkListening))
}

func newService(mgr manager.Manager, limits Limits) (*service, error) {
	store, err := records.Setup(mgr, records.Registry)
	if err != nil {
		return nil, err
	}
	informer, err := mgr.GetCache().GetInformer(context.Background(), &v1alpha1.LeasedEndpoint{})
	if err != nil {
		return nil, err
	}
	if _, err := mgr.GetCache().GetInformer(context.Background(), &corev1.Service{}); err != nil {
		return nil, err
	}
	uncached, err := converge.Uncached(mgr)
	if err != nil {
		return nil, err
	}
	access, err := newAccessControl(mgr.GetConfig(), limits.Rate, store)
	return &service{
		limits:   limits,
		access:   access,
		store:    store,
		uncached: converge.For[v1alpha1.LeasedEndpoint](uncached, nil),
		writes:   semaphore.NewWeighted(writesAtOnce),
		informer: informer,
		services: mgr.GetCache(),
		counters: registerMetrics(mgr.GetCache(), store),
	}, err
}

// server serves the service over TLS.
type server struct {
	address     string
	certificate *certwatcher.CertWatcher
	service     *service
	listening   atomic.Bool
}

func (s *server) checkListening(*http.Request) error {
	if !s.listening.Load() {
		return errors.New("the cache is not full yet")
	}
	return nil
}

// Start implements manager.Runnable. The manager calls it once the cache is full, whereas it would start a bare
// manager.Server before.
func (s *server) Start(ctx context.Context) error {
	listener, err := tls.Listen("tcp", s.address, &tls.Config{
		GetCertificate: s.certificate.GetCertificate,
		NextProtos:     []string{"h2", "http/1.1"}, // gRPC needs HTTP/2.
	})
	if err != nil {
		return err
	}
	s.service.running = ctx
	s.listening.Store(true)

	mux := http.NewServeMux()
	mux.Handle(rpc.NewRegistryHandler(s.service,
		connect.WithReadMaxBytes(maxRequest),
		connect.WithInterceptors(interceptor{s.service.counters}),
		connect.WithCodec(strictJSON("json")),
		connect.WithCodec(strictJSON("json; charset=utf-8")),
	))
	return (&manager.Server{
		Name: "registry",
		Server: &http.Server{
			Handler:           http.MaxBytesHandler(screen(mux, s.service.counters), 2*maxRequest),
			MaxHeaderBytes:    2 * maxRequest,
			ReadHeaderTimeout: 10 * time.Second,
			IdleTimeout:       2 * maxTTL,
		},
		Listener:        listener,
		ShutdownTimeout: new(shutdownTimeout),
	}).Start(ctx)
}
