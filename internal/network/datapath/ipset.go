package datapath

import (
	"net/netip"

	"go4.org/netipx"
)

// sameFamily returns the first of addresses that has the IP family of another, if any.
func sameFamily(other netip.Addr, addresses []netip.Addr) netip.Addr {
	for _, address := range addresses {
		if address.BitLen() == other.BitLen() {
			return address
		}
	}
	return netip.Addr{}
}

// wholeFamily returns 0.0.0.0/0 or ::/0.
func wholeFamily(of netip.Addr) netip.Prefix { return netip.PrefixFrom(of, 0).Masked() }

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

func built(b *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := b.IPSet() // An invalid address is left out.
	return set
}

func setOf(prefixes []netip.Prefix) *netipx.IPSet {
	var all netipx.IPSetBuilder
	for _, prefix := range prefixes {
		all.AddPrefix(prefix)
	}
	return built(&all)
}
