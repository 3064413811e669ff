package webhooks

import (
	"context"
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"atoll.dev/atoll/internal/names"
)

// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=secrets,resourceNames=atoll-webhook,verbs=update
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=atoll-webhook,verbs=get;update

// Certificate is the webhook's serving certificate. cert-controller makes and
// rotates it in a Secret, and puts its CA into the webhook's configuration.
type Certificate struct {
	reader client.Reader
	secret client.ObjectKey
}

// Configure serves the certificate straight from the cached Secret, so that a
// new one is in use at once, and not when the kubelet next refreshes a volume.
func (c *Certificate) Configure(config *tls.Config) {
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return c.load(hello.Context())
	}
}

// Ready is a readiness check. It passes once there is a certificate.
func (c *Certificate) Ready(request *http.Request) error {
	_, err := c.load(request.Context())
	return err
}

func (c *Certificate) load(ctx context.Context) (*tls.Certificate, error) {
	var secret corev1.Secret
	if err := c.reader.Get(ctx, c.secret, &secret); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	return &pair, err
}

// Setup starts the rotation. The certificate is good for the webhook's Service,
// and for hosts. scratch is a writable directory.
func (c *Certificate) Setup(mgr manager.Manager, namespace, scratch string, hosts []string) error {
	c.reader = mgr.GetClient()
	c.secret = client.ObjectKey{Namespace: namespace, Name: names.Webhook}

	// The rotator stops the manager unless a file shows that its Secret is mounted.
	if err := os.WriteFile(filepath.Join(scratch, corev1.TLSCertKey), nil, 0o600); err != nil {
		return err
	}
	return rotator.AddRotator(noOpSkippingManager{mgr}, &rotator.CertRotator{
		SecretKey:      c.secret,
		CertDir:        scratch,
		CAName:         "atoll-webhook-ca",
		CAOrganization: "Atoll",
		DNSName:        names.Webhook + "." + namespace + ".svc",
		ExtraDNSNames:  hosts,
		Webhooks:       []rotator.WebhookInfo{{Name: names.Webhook, Type: rotator.Validating}},
		IsReady:        make(chan struct{}),
	})
}

// noOpSkippingManager gives the rotator a client that drops updates which change
// nothing. By itself it rewrites the webhook's configuration at every start.
type noOpSkippingManager struct{ manager.Manager }

func (m noOpSkippingManager) GetClient() client.Client {
	return noOpSkippingClient{Client: m.Manager.GetClient(), live: m.GetAPIReader()}
}

type noOpSkippingClient struct {
	client.Client
	live client.Reader
}

func (c noOpSkippingClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	stored := obj.DeepCopyObject().(client.Object)
	if err := c.live.Get(ctx, client.ObjectKeyFromObject(obj), stored); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(stored, obj) {
		return nil
	}
	return c.Client.Update(ctx, obj, opts...)
}
