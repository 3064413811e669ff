package kernel

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

func (r *run) syncRules(wanted []datapath.Rule) {
	existing := map[datapath.Rule]bool{}
	for _, family := range []int{netlink.FAMILY_V4, netlink.FAMILY_V6} {
		rules, err := dump(func() ([]netlink.Rule, error) { return netlink.RuleList(family) })
		if !errors.Is(err, unix.EAFNOSUPPORT) && !r.ok(err, "read the rules") {
			return
		}
		for _, rule := range rules {
			found := datapath.Rule{
				Priority: rule.Priority,
				Table:    rule.Table,
				IPv6:     family == netlink.FAMILY_V6,
				Device:   rule.IifName,
			}
			if rule.Src != nil {
				found.From, _ = netipx.FromStdIPNet(rule.Src)
			}
			if rule.Protocol == protocol {
				existing[found] = true
			}
		}
	}
	for _, rule := range wanted {
		if !existing[rule] {
			r.wrote(netlink.RuleAdd(convertRule(rule)), fmt.Sprintf("add the rule %+v", rule))
		}
		delete(existing, rule)
	}
	for rule := range existing {
		r.removeLater(fmt.Sprintf("remove the rule %+v", rule),
			func() error { return netlink.RuleDel(convertRule(rule)) })
	}
}

func convertRule(rule datapath.Rule) *netlink.Rule {
	converted := netlink.NewRule()
	converted.Priority, converted.Table, converted.IifName = rule.Priority, rule.Table, rule.Device
	converted.Protocol, converted.Family = protocol, netlink.FAMILY_V4
	if rule.IPv6 {
		converted.Family = netlink.FAMILY_V6
	}
	if rule.From.IsValid() {
		converted.Src = netipx.PrefixIPNet(rule.From)
	}
	return converted
}
