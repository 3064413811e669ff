//go:build lab

// Package conformance runs the suite of sigs.k8s.io/mcs-api, unmodified, against
// the clusters in KUBECONFIG. It imports nothing of Atoll's: controller-runtime
// and the suite both define the flag -kubeconfig.
package conformance

import (
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"sigs.k8s.io/mcs-api/conformance"
)

func TestConformance(t *testing.T) { conformance.TestConformance(t) }

// A spec that skips itself would count as a pass.
var _ = ginkgo.ReportAfterSuite("none skipped", func(report ginkgo.Report) {
	for _, spec := range report.SpecReports.WithState(types.SpecStateSkipped) {
		if spec.Failure.Message != "" {
			ginkgo.Fail(spec.FullText() + " was skipped: " + spec.Failure.Message)
		}
	}
})
