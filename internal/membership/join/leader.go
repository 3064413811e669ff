package join

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/cert"

	"atoll.dev/atoll/internal/textfile"
)

// ValidateLeader says why members could not use this way to the leader.
func (c Credentials) ValidateLeader() error {
	if !isServerURL(c.Server) {
		return fmt.Errorf("the server %.200q is not a URL such as https://hub.example.com:6443", c.Server)
	}
	if len(c.CA) > textfile.MaxPEM {
		return fmt.Errorf("the CA is larger than %d KiB: give only the certificates that the leader needs",
			textfile.MaxPEM>>10)
	}
	if _, err := cert.ParseCertsPEM([]byte(c.CA)); c.CA != "" && err != nil {
		return errors.New("the CA is not a PEM certificate")
	}
	if c.TLSServerName != "" && !isHost(c.TLSServerName) {
		return errors.New("the TLS server name is not a name such as hub.example.com, nor an IP address")
	}
	if _, err := ParseProxyURL(c.ProxyURL); c.ProxyURL != "" && err != nil {
		return err
	}
	return nil
}

// ParseProxyURL takes what a kubeconfig's proxy-url may be. Its error does not
// quote the text, which may hold a password.
func ParseProxyURL(text string) (*url.URL, error) {
	proxy, err := url.Parse(text)
	if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) || !hasHostAndPort(proxy) {
		return nil, errors.New(
			"the proxy is not a URL such as http://proxy.example.com:3128, with http, https or socks5")
	}
	return proxy, nil
}

// isServerURL refuses a host that no DNS could have, such as a token: every failure to connect would quote it.
func isServerURL(server string) bool {
	u, err := url.Parse(server)
	if err != nil {
		return false
	}
	return u.Scheme == "https" && hasHostAndPort(u)
}

func hasHostAndPort(u *url.URL) bool {
	_, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	return err == nil && u.Hostname() != "" && len(u.Hostname()) <= validation.DNS1123SubdomainMaxLength
}

func isHost(name string) bool {
	return net.ParseIP(name) != nil || len(validation.IsDNS1123Subdomain(strings.ToLower(name))) == 0
}
