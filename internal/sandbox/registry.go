package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/names"
)

// Registry is a replica of the leased registry.
type Registry struct {
	*Process
	URL string
}

// RegistryCA returns the path of the certificate that clients of a member's registry trust.
func (s *Sandbox) RegistryCA(c *Cluster) string { return filepath.Join(s.Dir, c.Name+"-registry.crt") }

// AddRegistry gives a member of a sandbox with Registry one more replica. It does not start it.
func (s *Sandbox) AddRegistry(c *Cluster, flags ...string) Registry {
	address := freeAddress()
	name := fmt.Sprint(c.Name, "-registry-", len(c.Registries))
	r := Registry{
		URL: "https://" + address,
		Process: s.newAtollProcess(c, manifests.Registry, name,
			append([]string{"--cert-dir", c.state, "--bind-address", address}, flags...)),
	}
	c.Registries = append(c.Registries, r)
	return r
}

// loopbackHosts are the names in the registry's certificate.
var loopbackHosts = []string{"127.0.0.1", "localhost"}

// installRegistry deploys the shipped manifests, and writes out the serving certificate as kubelet would mount it.
func (s *Sandbox) installRegistry(ctx context.Context, c *Cluster) error {
	if err := c.Admin().DeployRegistry(ctx, manifests.Options{Role: manifests.Registry}, loopbackHosts); err != nil {
		return err
	}
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: c.Role.Namespace(), Name: names.RegistrySecret}
	if err := c.Client.Get(ctx, key, &secret); err != nil {
		return err
	}

	// No file depends on another.
	err := c.issueKubeconfig(ctx, manifests.Registry)
	for name, content := range secret.Data {
		err = errors.Join(err, os.WriteFile(filepath.Join(c.state, name), content, 0o600))
	}
	for _, r := range c.Registries {
		err = errors.Join(err, writeLine(s.Dir, r.name+".addr", r.URL))
	}
	return errors.Join(err, os.WriteFile(s.RegistryCA(c), secret.Data[corev1.TLSCertKey], 0o600))
}
