// Package echo sends the probes of a datapath.Plan, and hears their answers. It speaks to no API server.
package echo
