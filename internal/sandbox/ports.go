package sandbox

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// claims has a socket for each port that is ours, so that none is closed as garbage.
var claims sync.Map

// freeAddress returns a loopback address with a free port. That lies below the
// range which the kernel gives to clients, so that none takes it while its server is down.
//
// Nor may another sandbox take it then. So every port is even, and whoever
// has bound the UDP port above it has the claim, until that process ends.
func freeAddress() string {
	for {
		port := 20000 + 2*rand.N(6000)
		claim, err := net.ListenPacket("udp", "127.0.0.1:"+strconv.Itoa(port+1))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		address := "127.0.0.1:" + strconv.Itoa(port)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}

// portOf returns the port of an address from freeAddress.
func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
