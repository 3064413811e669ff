//go:build lab

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"atoll.dev/atoll/test/e2e/lab"
	"atoll.dev/atoll/test/e2e/load"
)

// running is a command of shop that makes load.
type running struct{ *gexec.Session }

// startLoad starts one in a member's tools Pod.
func startLoad(from *lab.Cluster, arguments string) running {
	GinkgoHelper()
	cmd := exec.Command(filepath.Join(l.Bin(), "kubectl"), "--context", from.Name,
		"-n", "shop", "exec", "tools", "--", "sh", "-c", "exec shop "+arguments)
	cmd.Env = []string{"KUBECONFIG=" + l.Kubeconfig(), "HOME=" + l.Dir}
	session, err := gexec.Start(cmd, nil, nil)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	return running{session}
}

// established waits until its connections stand.
func (r running) established() running {
	GinkgoHelper()
	Eventually(r.Err).WithPolling(50 * time.Millisecond).Should(gbytes.Say(load.Established))
	return r
}

// end waits for its end. No connection may have failed.
func (r running) end() {
	GinkgoHelper()
	Eventually(r.Exited).WithPolling(50 * time.Millisecond).Should(BeClosed())
	Expect(r.ExitCode()).To(BeZero(), "%s", r.Err.Contents())
}

func (r running) result() (result load.Result) {
	GinkgoHelper()
	r.end()
	Expect(json.Unmarshal(r.Out.Contents(), &result)).To(Succeed())
	return result
}

// inTurns measures two things three times each, in turns, and returns the median of each.
func inTurns[T cmp.Ordered](first, second func() T) (T, T) {
	var firsts, seconds []T
	for range 3 {
		firsts, seconds = append(firsts, first()), append(seconds, second())
	}
	AddReportEntry("runs", fmt.Sprint(firsts, " and ", seconds))
	return median(firsts), median(seconds)
}

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
