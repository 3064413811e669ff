package join

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestValidateLeader(t *testing.T) {
	const server = "https://hub.example.com:6443"
	g := NewWithT(t)
	for _, good := range []Credentials{
		{Server: server, TLSServerName: "Kube.Example.com", ProxyURL: "socks5://u:p@[2001:db8::1]:1080"},
		{Server: server, TLSServerName: "2001:db8::2", ProxyURL: "http://proxy"},
	} {
		g.Expect(good.ValidateLeader()).To(Succeed())
	}
	for cause, bad := range map[string]Credentials{
		"the server":      {Server: "https://hub.example.com:65536"},
		"TLS server name": {Server: server, TLSServerName: server},
		"the proxy":       {Server: server, ProxyURL: "http://proxy:99999"},
	} {
		g.Expect(bad.ValidateLeader()).To(MatchError(ContainSubstring(cause)))
	}
}
