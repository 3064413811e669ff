// Package kernel makes a Linux Node what a datapath.Plan says. It speaks netlink, and to no API server.
//
// It reads what exists, writes only the difference, adds before it removes, and touches only what is Atoll's: devices
// in its group, routes and rules with its protocol, and its nftables table. Kernel.Apply has the order of the steps.
package kernel
