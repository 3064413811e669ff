// Package load is what the lab's workload, shop, tells the specs about the load that it makes.
package load

import "time"

// Established is the line on the standard error that tells that all connections stand.
const Established = "established"

// Result is printed as JSON at the end. It is about exchanges of one byte and its echo.
type Result struct {
	PerSecond float64
	P50, P99  time.Duration
}
