package kernel

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

var routeTypes = map[datapath.RouteKind]int{datapath.Forward: unix.RTN_UNICAST, datapath.Throw: unix.RTN_THROW, datapath.Blackhole: unix.RTN_BLACKHOLE}

// place is what the kernel knows a route by.
type place struct {
	table, metric int
	to            netip.Prefix
}

func (p place) String() string {
	return fmt.Sprintf("the route to %s in table %d, metric %d", p.to, p.table, p.metric)
}

func placeOf(route *netlink.Route) place {
	to, _ := netipx.FromStdIPNet(route.Dst)
	return place{route.Table, route.Priority, to}
}

func standingRoutes() (map[place]netlink.Route, error) {
	routes, err := dump(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: protocol}, netlink.RT_FILTER_PROTOCOL|netlink.RT_FILTER_TABLE)
	})
	standing := map[place]netlink.Route{}
	for _, route := range routes {
		if route.Table >= datapath.TableWAN && route.Table <= datapath.TablePeers {
			standing[placeOf(&route)] = route
		}
	}
	return standing, err
}

// Sealed returns the Blackholes that stand.
func (*Kernel) Sealed() (prefixes []netip.Prefix, err error) {
	standing, err := standingRoutes()
	for at, route := range standing {
		if route.Type == unix.RTN_BLACKHOLE {
			prefixes = append(prefixes, at.to)
		}
	}
	return prefixes, err
}

func (r *run) routes(routes []datapath.Route) {
	standing, err := standingRoutes()
	if !r.ok(err, "read the routes") {
		return
	}
	wanted := map[place]*netlink.Route{}
	for _, route := range routes {
		converted := r.route(route)
		wanted[placeOf(converted)] = converted
	}
	for at, route := range wanted {
		// A device that could not be set up has said why, and what stands is left to it.
		if old, ok := standing[at]; (!ok || !sameRoute(&old, route)) && (route.Type != unix.RTN_UNICAST || route.LinkIndex != 0) {
			r.did(netlink.RouteReplace(route), "set "+at.String())
		}
	}
	for at, route := range standing {
		if wanted[at] == nil {
			r.later("remove "+at.String(), func() error {
				return netlink.RouteDel(&netlink.Route{Table: at.table, Priority: at.metric, Dst: route.Dst, Protocol: protocol, Scope: netlink.SCOPE_NOWHERE})
			})
		}
	}
}

func (r *run) route(route datapath.Route) *netlink.Route {
	converted := &netlink.Route{
		Protocol: protocol, Table: route.Table, Dst: netipx.PrefixIPNet(route.To), Type: routeTypes[route.Kind], Priority: 1,
		LinkIndex: r.indexes[route.Device], Src: route.Source.AsSlice(),
	}
	switch {
	case route.Kind == datapath.Blackhole:
		converted.Priority = 2
	case route.Via.Is4():
		converted.Gw, converted.Flags = route.Via.AsSlice(), unix.RTNH_F_ONLINK
	case route.Via.Is6() && route.To.Addr().Is4():
		converted.Via = &netlink.Via{AddrFamily: netlink.FAMILY_V6, Addr: route.Via.AsSlice()}
	default:
		converted.Gw = route.Via.AsSlice()
	}
	return converted
}

func sameRoute(a, b *netlink.Route) bool {
	return a.Type == b.Type && (a.Type != unix.RTN_UNICAST ||
		a.LinkIndex == b.LinkIndex && a.Gw.Equal(b.Gw) && a.Src.Equal(b.Src) && (a.Via == b.Via || a.Via != nil && a.Via.Equal(b.Via)))
}

func (r *run) rules(wanted []datapath.Rule) {
	standing := map[datapath.Rule]bool{}
	for _, family := range []int{netlink.FAMILY_V4, netlink.FAMILY_V6} {
		rules, err := dump(func() ([]netlink.Rule, error) { return netlink.RuleList(family) })
		if !errors.Is(err, unix.EAFNOSUPPORT) && !r.ok(err, "read the rules") {
			return
		}
		for _, rule := range rules {
			found := datapath.Rule{Priority: rule.Priority, Table: rule.Table, IPv6: family == netlink.FAMILY_V6, Device: rule.IifName}
			if rule.Src != nil {
				found.From, _ = netipx.FromStdIPNet(rule.Src)
			}
			if rule.Protocol == protocol {
				standing[found] = true
			}
		}
	}
	for _, rule := range wanted {
		if !standing[rule] {
			r.did(netlink.RuleAdd(convertRule(rule)), fmt.Sprintf("add the rule %+v", rule))
		}
		delete(standing, rule)
	}
	for rule := range standing {
		r.later(fmt.Sprintf("remove the rule %+v", rule), func() error { return netlink.RuleDel(convertRule(rule)) })
	}
}

func convertRule(rule datapath.Rule) *netlink.Rule {
	converted := netlink.NewRule()
	converted.Protocol, converted.Priority, converted.Table, converted.IifName, converted.Family = protocol, rule.Priority, rule.Table, rule.Device, netlink.FAMILY_V4
	if rule.IPv6 {
		converted.Family = netlink.FAMILY_V6
	}
	if rule.From.IsValid() {
		converted.Src = netipx.PrefixIPNet(rule.From)
	}
	return converted
}
