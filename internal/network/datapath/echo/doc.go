// Package echo sends the probes of a datapath.Plan, and hears their answers. It also finds
// out which way a Pod's packets take on their Node. It speaks to no API server.
package echo
