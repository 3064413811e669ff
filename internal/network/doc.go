// Package network decides how two members reach each other. It works out a member's CIDRs, and which ranges and
// gateway each member is granted. Package election chooses the gateway, and package datapath plans the tunnels.
//
// All three are pure, and import no client.
package network
