package manifests

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const monitoring = config + "/monitoring/"

func promtool(args ...string) {
	GinkgoHelper()
	printed, err := exec.Command("../../bin/promtool", args...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", printed)
}

func found(pattern, path string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
		all = append(all, match[1])
	}
	return slices.Compact(all)
}

var _ = Describe("Monitoring", func() {
	It("has alerts that fire when they should, each with a runbook entry", func() {
		promtool("test", "rules", monitoring+"alerts_test.yaml")
		alerts := found(`alert: (\w+)`, monitoring+"alerts.yaml")
		Expect(found(`alertname: (\w+)`, monitoring+"alerts_test.yaml")).To(ConsistOf(alerts))
		Expect(found(`(?m)^\| (Atoll\w+) \|`, "../../docs/monitoring.md")).To(ConsistOf(alerts))
	})

	It("has a dashboard whose queries parse", func() {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		Expect(json.Unmarshal(must(os.ReadFile(monitoring+"dashboard.json")), &dashboard)).To(Succeed())
		Expect(dashboard.Panels).NotTo(BeEmpty())
		rules := "groups:\n- name: dashboard\n  rules:\n"
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				query := strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")
				rules += "  - {record: query, expr: '" + query + "'}\n"
			}
		}
		file := GinkgoT().TempDir() + "/rules.yaml"
		Expect(os.WriteFile(file, []byte(rules), 0o600)).To(Succeed())
		promtool("check", "rules", file)
	})
})
