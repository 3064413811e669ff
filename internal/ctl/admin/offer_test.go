package admin

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestProxyAddressesAreRead(t *testing.T) {
	for flag, want := range map[string][]string{
		"":                           nil,
		" Proxy.Example.com:443 ":    {"proxy.example.com:443"},
		"192.0.2.7,192.0.2.7:4873":   {"192.0.2.7:4873"},
		"2001:db8::7, [2001:DB8::8]": {"[2001:db8::7]:4873", "[2001:db8::8]:4873"},
	} {
		NewWithT(t).Expect(parseProxyAddresses(strings.Split(flag, ","), []string{"old:1"})).To(Equal(want), flag)
	}
}

func TestBadProxyAddressesAreRefused(t *testing.T) {
	for flag, cause := range map[string]string{
		"host:0":            "port",
		"host:65536":        "port",
		"host:":             "port",
		"198.51.100.999":    "host",
		":4873":             "host",
		"https://host:443":  "host",
		"[fe80::1%eth0]:1":  "host",
		"a,b,c,d,e,f,g,h,i": "at most 8",
	} {
		NewWithT(t).Expect(parseProxyAddresses(strings.Split(flag, ","), nil)).
			Error().To(MatchError(ContainSubstring(cause)), flag)
	}
}
