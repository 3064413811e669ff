package kernel

import (
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"atoll.dev/atoll/internal/network/datapath"
)

var routeTypes = map[datapath.RouteKind]int{
	datapath.Forward:   unix.RTN_UNICAST,
	datapath.Throw:     unix.RTN_THROW,
	datapath.Blackhole: unix.RTN_BLACKHOLE,
}

// routeKey is what the kernel knows a route by.
type routeKey struct {
	table, metric int
	to            netip.Prefix
}

func (k routeKey) String() string {
	return fmt.Sprintf("the route to %s in table %d, metric %d", k.to, k.table, k.metric)
}

func keyOf(route *netlink.Route) routeKey {
	to, _ := netipx.FromStdIPNet(route.Dst)
	return routeKey{route.Table, route.Priority, to}
}

// existingRoutes returns those that have Atoll's protocol and are in its tables.
func existingRoutes() (map[routeKey]netlink.Route, error) {
	routes, err := dump(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: protocol},
			netlink.RT_FILTER_PROTOCOL|netlink.RT_FILTER_TABLE)
	})
	existing := map[routeKey]netlink.Route{}
	for _, route := range routes {
		if route.Table >= datapath.TableWAN && route.Table <= datapath.TablePeers {
			existing[keyOf(&route)] = route
		}
	}
	return existing, err
}

// Blackholes returns the destinations of the Blackhole routes that exist.
func (*Kernel) Blackholes() (prefixes []netip.Prefix, err error) {
	existing, err := existingRoutes()
	for key, route := range existing {
		if route.Type == unix.RTN_BLACKHOLE {
			prefixes = append(prefixes, key.to)
		}
	}
	return prefixes, err
}

func (r *run) syncRoutes(routes []datapath.Route) {
	existing, err := existingRoutes()
	if !r.ok(err, "read the routes") {
		return
	}
	wanted := map[routeKey]*netlink.Route{}
	for _, route := range routes {
		converted := r.convertRoute(route)
		wanted[keyOf(converted)] = converted
	}
	for key, route := range wanted {
		// A device that could not be set up has said why, and any existing route stays.
		lacksDevice := route.Type == unix.RTN_UNICAST && route.LinkIndex == 0
		if old, ok := existing[key]; !lacksDevice && (!ok || !sameRoute(&old, route)) {
			r.wrote(netlink.RouteReplace(route), "set "+key.String())
		}
	}
	for key, route := range existing {
		if wanted[key] == nil {
			r.removeLater("remove "+key.String(), func() error { return deleteRoute(route) })
		}
	}
}

func deleteRoute(route netlink.Route) error {
	return netlink.RouteDel(&netlink.Route{
		Protocol: protocol,
		Table:    route.Table,
		Dst:      route.Dst,
		Priority: route.Priority,
		Scope:    netlink.SCOPE_NOWHERE,
	})
}

func (r *run) convertRoute(route datapath.Route) *netlink.Route {
	converted := &netlink.Route{
		Protocol:  protocol,
		Table:     route.Table,
		Dst:       netipx.PrefixIPNet(route.To),
		Priority:  1,
		Type:      routeTypes[route.Kind],
		LinkIndex: r.indexes[route.Device],
		Src:       route.Source.AsSlice(),
	}
	switch {
	case route.Kind == datapath.Blackhole:
		converted.Priority = 2 // Beneath the route to the same destination.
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
	return a.Type == b.Type && (a.Type != unix.RTN_UNICAST || sameNextHop(a, b))
}

func sameNextHop(a, b *netlink.Route) bool {
	sameVia := a.Via == b.Via || (a.Via != nil && a.Via.Equal(b.Via))
	return sameVia && a.LinkIndex == b.LinkIndex && a.Gw.Equal(b.Gw) && a.Src.Equal(b.Src)
}
