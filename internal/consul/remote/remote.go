// Package remote reads, watches and writes the catalog of a real Consul.
// What to write is decided by package catalog. It imports no controller.
package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/wait"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/consul/catalog"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/textfile"
)

const (
	// timeout bounds a request, beyond the time for which it asks to block.
	timeout = 15 * time.Second
	// block is the longest that a watch waits for an answer.
	block = time.Minute
	// Pace is the least time between two queries of one watch.
	Pace = time.Second
)

// Client speaks to one Consul.
type Client struct {
	api                *api.Client
	address, tokenFile string
	tenancy            tenancy
}

// New returns a Client. api.DefaultConfig gives the config that the CONSUL_ variables describe.
func New(config *api.Config) (*Client, error) {
	config.Address, config.Token = strings.TrimSpace(config.Address), strings.TrimSpace(config.Token)
	address, tokenFile := config.Address, config.TokenFile // NewClient changes both.
	if err := errors.Join(
		textfile.CheckSize(tokenFile, textfile.MaxToken),
		textfile.CheckSize(config.TLSConfig.CAFile, textfile.MaxPEM),
		textfile.CheckSize(config.TLSConfig.CertFile, textfile.MaxPEM),
		textfile.CheckSize(config.TLSConfig.KeyFile, textfile.MaxPEM),
	); err != nil {
		return nil, fmt.Errorf("the CONSUL_ variables cannot be used: %w", err)
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("the CONSUL_ variables cannot be used: %w", err)
	}
	return &Client{
		api: client, address: address, tokenFile: tokenFile, tenancy: tenancy{config.Namespace, config.Partition},
	}, nil
}

// token reads the file for each request, so a new token counts at once.
// Without a file it is "", which leaves the configured one.
func (c *Client) token() (string, error) {
	if c.tokenFile == "" {
		return "", nil
	}
	token, err := textfile.Token(c.tokenFile)
	if err != nil {
		return "", problem.New(v1alpha1.ReasonPermissionDenied, "CONSUL_HTTP_TOKEN_FILE cannot be used: %v", err)
	}
	return token, nil
}

// get decodes what is at path into answer, and returns its index.
func get[T any](ctx context.Context, c *Client, path string, query api.QueryOptions, answer *T) (_ uint64, err error) {
	query.Token, err = c.token()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, query.WaitTime+timeout)
	defer cancel()
	meta, err := c.api.Raw().Query(path, answer, query.WithContext(ctx))
	if err != nil {
		return 0, c.explain(err)
	}
	return meta.LastIndex, nil
}

// explain returns a Problem whose message stays the same from one attempt to the next.
func (c *Client) explain(err error) error {
	if status, ok := errors.AsType[api.StatusError](err); ok && status.Code == http.StatusForbidden {
		return problem.New(v1alpha1.ReasonPermissionDenied,
			"Consul refuses the ACL token (%.200s): put a valid one into CONSUL_HTTP_TOKEN or CONSUL_HTTP_TOKEN_FILE",
			status.Body)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return problem.New(v1alpha1.ReasonConsulUnreachable,
		"cannot use Consul at %s (%.300v): see that it is up, and check CONSUL_HTTP_ADDR and the variables for TLS",
		c.address, err)
}

func ofSet(set string) api.QueryOptions {
	return api.QueryOptions{NodeMeta: map[string]string{catalog.MetaSet: set}}
}

// Read returns all on the nodes that have the set's mark, and on those of some clusters whether or not they have it.
func (c *Client) Read(ctx context.Context, set string, clusterIDs ...string) (*catalog.Catalog, error) {
	var marked []catalog.Node
	if _, err := get(ctx, c, "/v1/catalog/nodes", ofSet(set), &marked); err != nil {
		return nil, err
	}
	read := catalog.New(set) // Each node to ask about is first entered as absent.
	for _, node := range marked {
		read.Nodes[node.Name] = nil
	}
	for _, id := range clusterIDs {
		read.Nodes[catalog.NodeName(set, id)] = nil
	}
	for name := range read.Nodes {
		node, err := c.readNode(ctx, name)
		if err != nil {
			return nil, err
		}
		read.Nodes[name] = node
	}
	return read, nil
}

// readNode returns a node with its instances and their checks, or nil if it is absent.
func (c *Client) readNode(ctx context.Context, name string) (*catalog.Node, error) {
	var (
		entry struct {
			Node     *catalog.Node
			Services map[string]*catalog.Instance
		}
		checks []check
	)
	if _, err := get(ctx, c, "/v1/catalog/node/"+name, api.QueryOptions{}, &entry); err != nil || entry.Node == nil {
		return nil, err
	}
	_, err := get(ctx, c, "/v1/health/node/"+name, api.QueryOptions{}, &checks)
	for _, found := range checks {
		if instance := entry.Services[found.ServiceID]; instance != nil && found.CheckID == instance.CheckID() {
			instance.Check = found.Check
		}
	}
	entry.Node.Instances = map[string]*catalog.Instance{}
	for _, instance := range entry.Services {
		entry.Node.Instances[instance.Key()] = instance
	}
	return entry.Node, err
}

// Names returns those of all services in the catalog, whoever has registered them.
func (c *Client) Names(ctx context.Context) ([]string, error) {
	var tags map[string][]string
	_, err := get(ctx, c, "/v1/catalog/services", api.QueryOptions{}, &tags)
	return slices.Collect(maps.Keys(tags)), err
}

// watchFilters has the filter of each path that is watched. Only the index matters, so no check passes.
var watchFilters = map[string]string{
	"/v1/catalog/nodes":    "",
	"/v1/catalog/services": "",
	"/v1/health/state/any": `Node == ""`,
}

// Watch calls changed whenever what Read returns may have changed, or cannot be known, until ctx ends.
func (c *Client) Watch(ctx context.Context, set string, changed func()) {
	var watches sync.WaitGroup
	for path, filter := range watchFilters {
		query := ofSet(set)
		query.Filter, query.WaitTime = filter, block
		watches.Go(func() {
			wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
				query.WaitIndex = c.awaitChange(ctx, path, query)
				changed()
			}, Pace)
		})
	}
	watches.Wait()
}

// awaitChange makes one blocking query, and returns the index that the next one waits on. Zero does not block.
func (c *Client) awaitChange(ctx context.Context, path string, query api.QueryOptions) uint64 {
	index, err := get(ctx, c, path, query, new(json.RawMessage))
	// An index that falls is that of a Consul which has lost its data.
	if err != nil || max(index, 1) < query.WaitIndex {
		return 0
	}
	return max(index, 1)
}
