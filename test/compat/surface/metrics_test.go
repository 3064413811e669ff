//go:build compat

package surface

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	releasedScrape = `# TYPE atoll_up gauge
atoll_up{peer="east"} 1
# TYPE atoll_slices gauge
atoll_slices{traffic="all"} 1
# TYPE go_threads gauge
go_threads 9
`
	metricsPage = "| `atoll_up` | `peer` | |\n| `atoll_slices` | `traffic` | Those that get `all` |\n"
)

var _ = DescribeTable("A scrape",
	func(old, replacement, wanted string) {
		released, later := Surface{}, Surface{}
		Expect(released.AddMetrics(releasedScrape, metricsPage)).To(Succeed())
		Expect(later.AddMetrics(edited(releasedScrape, old, replacement), metricsPage)).To(Succeed())
		expectBreak(Compare(released, later), wanted)
	},
	Entry("loses a metric", "atoll_up", "atoll_alive", "`metric atoll_up` is gone"),
	Entry("changes a type", "atoll_up gauge", "atoll_up counter", "`metric atoll_up` has lost the type GAUGE"),
	Entry("loses a label", "peer=", "member=", "`metric atoll_up` has lost the label peer"),
	Entry("loses a documented value", `"all"`, `"full"`, "`metric atoll_slices` has lost the series traffic=all"),
	Entry("has another peer", `"east"`, `"west"`, none),
	Entry("loses a metric that is not Atoll's", "go_threads", "go_workers", none),
)
