package registry

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheManualsCurlLinesWork(t *testing.T) {
	k := newCaller(t, east, "vm")
	manual, err := os.ReadFile("../../docs/registry.md")
	k.Expect(err).NotTo(HaveOccurred())
	_, api, _ := strings.Cut(string(manual), "\n## The API\n")
	script := strings.NewReplacer(".sandbox", set.Dir, `"legacy"`, `"vm"`).
		Replace(regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(api)[1])

	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Env = append(os.Environ(), "KUBECONFIG="+east.Kubeconfig, "no_proxy=*",
		"PATH="+set.Assets+":"+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	k.Expect(err).NotTo(HaveOccurred(), "%s", output)
	k.Expect(string(output)).To(And(
		MatchRegexp(`(?s)^\{"record":.*"300s".*\{"records":.*"vm-1".*\{\}$`),
		Not(ContainSubstring(`"code"`)),
	))
	k.Expect(k.stored(1)()).To(BeNil())
}
