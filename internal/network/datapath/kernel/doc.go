// Package kernel makes a Linux Node what a datapath.Plan says. It reads what stands,
// writes only the difference, adds before it removes, and touches only what is Atoll's:
// devices in its group, routes and rules with its protocol, and its nftables table.
package kernel
