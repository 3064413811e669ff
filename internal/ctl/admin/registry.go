package admin

import (
	"context"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/names"
)

const certificateLife = 10 * 365 * 24 * time.Hour

// DeployRegistry installs the leased registry. An existing certificate is kept, since its clients trust it.
func (a Admin) DeployRegistry(ctx context.Context, o manifests.Options, hosts []string) error {
	if a.DryRun {
		a.sayf("The Secret %s is not shown: make it apart, of the type kubernetes.io/tls", names.RegistrySecret)
		return a.Deploy(ctx, o)
	}
	if err := a.requireDeployed(ctx, manifests.Member); err != nil {
		return err
	}
	if err := a.ensureCertificate(ctx, hosts); err != nil {
		return err
	}
	return a.Deploy(ctx, o)
}

func (a Admin) ensureCertificate(ctx context.Context, hosts []string) error {
	existing, err := kube.Get[corev1.Secret](ctx, a.Client, a.key(names.RegistrySecret))
	if err != nil {
		return err
	}
	if existing != nil {
		a.sayf("Kept %s: delete it first to get a certificate for other hosts", describe(existing))
		return nil
	}
	options := cert.SelfSignedCertKeyOptions{
		Host:   manifests.Registry.Account() + "." + a.Namespace + ".svc",
		MaxAge: certificateLife,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(strings.TrimSpace(host)); ip != nil {
			options.AlternateIPs = append(options.AlternateIPs, ip)
		} else {
			options.AlternateDNS = append(options.AlternateDNS, strings.TrimSpace(host))
		}
	}
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(options)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: a.meta(names.RegistrySecret),
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	}
	if err := a.apply(ctx, secret); err != nil {
		return err
	}
	a.donef("Applied %s, whose tls.crt is the CA for clients", describe(secret))
	return nil
}
