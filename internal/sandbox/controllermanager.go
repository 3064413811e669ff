package sandbox

import (
	"net/http"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
)

// NewControllerManager describes a kube-controller-manager that runs only some controllers. It does not start it.
func (s *Sandbox) NewControllerManager(c *Cluster, controllers ...string) (*Process, error) {
	apiServer, err := filepath.EvalSymlinks(s.planes[c.Index].apiServer)
	if err != nil {
		return nil, err
	}
	program, err := findProgram("kube-controller-manager", filepath.Dir(apiServer), "put it beside kube-apiserver")
	if err != nil {
		return nil, err
	}
	// It makes its own certificate, and only its health is asked for.
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	address := freeAddress()
	return &Process{
		name:     c.Name + "-controller-manager",
		dir:      s.Dir,
		client:   &http.Client{Transport: transport, Timeout: probeTimeout},
		readyURL: "https://" + address + "/healthz",
		command: []string{
			program,
			"--kubeconfig", c.Kubeconfig,
			"--controllers", strings.Join(controllers, ","),
			"--leader-elect=false",
			"--bind-address", "127.0.0.1",
			"--secure-port", portOf(address),
		},
	}, err
}
