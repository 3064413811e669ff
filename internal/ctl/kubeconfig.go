package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/tolerant"
)

func (c *cli) config() (*rest.Config, error) {
	config, err := c.flags.ToRESTConfig()
	// Without a kubeconfig, client-go may fall back to a default server instead of failing.
	if clientcmd.IsEmptyConfig(err) || (err == nil && config.Host == clientcmd.ClusterDefaults.Server) {
		return nil, errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")
	}
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return tolerant.Config(config), nil
}

func (c *cli) client() (client.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: kube.Scheme})
}

// proxies returns the kubeconfig's proxies by server, so that a member's commands reach the leader as kubectl does.
func (c *cli) proxies() map[string]string {
	proxies := map[string]string{}
	kubeconfig, _ := c.flags.ToRawKubeConfigLoader().RawConfig() // Making the client says what is wrong with it.
	for _, cluster := range kubeconfig.Clusters {
		if cluster.ProxyURL != "" {
			proxies[cluster.Server] = cluster.ProxyURL
		}
	}
	return proxies
}

// in returns the cli for another context.
func (c *cli) in(context string) *cli {
	return &cli{flags: &genericclioptions.ConfigFlags{
		KubeConfig: c.flags.KubeConfig, Context: &context, Timeout: c.flags.Timeout, Impersonate: c.flags.Impersonate,
	}}
}

// clients returns a client for each context, by its name. No contexts means the current one.
func (c *cli) clients(contexts []string) (map[string]client.Client, error) {
	if len(contexts) == 0 {
		kubeconfig, _ := c.flags.ToRawKubeConfigLoader().RawConfig() // Making the client says what is wrong with it.
		contexts = []string{cmp.Or(*c.flags.Context, kubeconfig.CurrentContext)}
	}
	clients := map[string]client.Client{}
	for _, name := range contexts {
		name = strings.TrimSpace(name)
		cluster, err := c.in(name).client()
		if err != nil && name != "" {
			return nil, fmt.Errorf("context %q: %w", name, err)
		}
		if err != nil {
			return nil, err
		}
		clients[name] = cluster
	}
	return clients, nil
}

// namespace is the one given with -n, or the role's default. The context's Namespace is for workloads, not for Atoll.
func (c *cli) namespace(role manifests.Role) string {
	return cmp.Or(*c.flags.Namespace, role.Namespace())
}
