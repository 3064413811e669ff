package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/controllers/registry/records"
	"atoll.dev/atoll/internal/kube/converge"
)

// maxRequest is many times the largest record.
const maxRequest = 16 << 10

// Limits are what one replica allows.
type Limits struct {
	// Rate is calls a second by one user, Records is for one Namespace, and Watches is in all.
	Rate, Records, Watches int
}

// Setup adds a replica to mgr. It listens once its cache is full, with the certificate in certDir.
func Setup(mgr manager.Manager, address, certDir string, limits Limits) error {
	certificate, err := certwatcher.New(filepath.Join(certDir, corev1.TLSCertKey), filepath.Join(certDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return err
	}
	s := &service{Limits: limits, gate: newGate(mgr.GetClient(), limits.Rate)}
	var failed [3]error
	var live client.Client
	s.store, failed[0] = records.Setup(mgr)
	s.informer, failed[1] = mgr.GetCache().GetInformer(context.Background(), &v1alpha1.LeasedEndpoint{})
	live, failed[2] = client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err := errors.Join(failed[:]...); err != nil {
		return err
	}
	s.direct = converge.For[v1alpha1.LeasedEndpoint](converge.NewCluster(live, live), nil)

	mux, listening := http.NewServeMux(), make(chan struct{})
	mux.Handle(rpc.NewRegistryHandler(s, connect.WithReadMaxBytes(maxRequest)))
	server := &http.Server{
		Handler: http.MaxBytesHandler(mux, 2*maxRequest), MaxHeaderBytes: 2 * maxRequest, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * maxTTL,
		TLSConfig: &tls.Config{GetCertificate: certificate.GetCertificate},
	}
	return errors.Join(mgr.Add(certificate),
		mgr.AddReadyzCheck("listening", func(*http.Request) error {
			select {
			case <-listening:
				return nil
			default:
				return errors.New("the cache is not full yet")
			}
		}),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return err
			}
			s.closing = ctx
			close(listening)
			ended := make(chan error, 1)
			go func() { ended <- server.ServeTLS(listener, "", "") }()
			select {
			case err := <-ended:
				return err
			case <-ctx.Done():
				lastCalls, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
				defer cancel()
				_ = server.Shutdown(lastCalls) // Callers that are cut off go to another replica.
				return nil
			}
		})))
}
