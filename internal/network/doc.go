// Package network decides how two members reach each other. It works out a member's CIDRs, and who keeps a range when
// two overlap. Package election chooses the gateway, and package datapath plans the tunnels.
//
// All three are pure, and import no client.
package network
