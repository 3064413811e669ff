package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

func metric(c *sandbox.Cluster, series string) func() (float64, error) {
	return func() (float64, error) {
		return harness.Metric(ctx, c.Controllers[0], "atoll_"+string(c.Role)+"_"+series)
	}
}

var _ = Describe("Metrics", func() {
	It("have all that the alerts, the dashboard and the manual name", func() {
		reportTunnel(nil)
		for _, c := range []*sandbox.Cluster{leader, west} {
			cited, err := harness.Cited("../..", "atoll_"+string(c.Role)+"_")
			Expect(cited, err).NotTo(BeEmpty())
			for _, name := range cited {
				// Those take an agent, a proxy and an outage. Their own specs have one.
				if !strings.HasSuffix(name, "round_trip_seconds") && !strings.HasSuffix(name, "proxy_replicas") &&
					!strings.HasSuffix(name, "import_unserved") {
					scrape := func() ([]byte, error) { return harness.Scrape(ctx, c.Controllers[0]) }
					Eventually(scrape).Should(ContainSubstring("\n" + name))
				}
			}
		}
	})

	It("follow a Service through a change, a conflict, a dead tunnel and an outage", func() {
		cart := newService()
		cart.serve(east, 1)
		changes, err := metric(west, "propagation_lag_seconds_count")()
		Expect(err).NotTo(HaveOccurred())
		cart.scale(east, 1, 2)
		Eventually(metric(west, "propagation_lag_seconds_count")).Should(Equal(changes + 1))

		cart.serve(west, 1, func(s *corev1.Service) { s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP })
		Eventually(metric(leader, "conflicts")).Should(Equal(1.0))
		Eventually(metric(east, `service_exports{state="conflict"}`)).Should(Equal(1.0))

		reportTunnel(problem.New(v1alpha1.ReasonProbeFailed, "no answer"))
		Eventually(metric(west, `tunnel_up{peer="east"}`)).Should(BeZero())
		Eventually(metric(west, `slices{traffic="withheld"}`)).Should(Equal(1.0))

		mend := cut(west)
		Eventually(metric(west, "link_up")).Should(BeZero())
		Eventually(metric(west, "slices_held")).Should(Equal(1.0))
		Eventually(metric(leader, `members{state="Unreachable"}`)).Should(Equal(1.0))
		mend()
		Eventually(metric(west, "slices_held")).Should(BeZero())
	})

	It("count a failover", func() {
		before, err := metric(east, "gateway_failovers_total")()
		Expect(err).NotTo(HaveOccurred())
		failing := gateway(east).get().Spec.NodeName
		Expect(harness.SetReady(ctx, east, failing, corev1.ConditionFalse)).To(Succeed())
		DeferCleanup(func() error { return harness.SetReady(ctx, east, failing, corev1.ConditionTrue) })
		Eventually(metric(east, "gateway_failovers_total")).Should(Equal(before + 1))
	})

	It("are served only to those whom RBAC lets read them", func() {
		for _, c := range []*sandbox.Cluster{leader, north} {
			replica := standby(c, "--metrics-secure=true")
			own[corev1.ServiceAccount](c, "scraper").create(&corev1.ServiceAccount{})
			own[corev1.ServiceAccount](c, "stranger").create(&corev1.ServiceAccount{})
			shipped, err := os.ReadFile("../../config/monitoring/reader.yaml")
			Expect(err).NotTo(HaveOccurred())
			objects, err := manifests.Decode(shipped)
			Expect(err).NotTo(HaveOccurred())
			in[rbacv1.ClusterRole](c, "", "atoll-metrics-reader").create(objects[0].(*rbacv1.ClusterRole))
			in[rbacv1.ClusterRoleBinding](c, "", "scraper").create(&rbacv1.ClusterRoleBinding{
				RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "atoll-metrics-reader"},
				Subjects: []rbacv1.Subject{
					{Kind: rbacv1.ServiceAccountKind, Namespace: c.Role.Namespace(), Name: "scraper"},
				},
			})
			scrape := func(account string) (*http.Response, error) {
				config := &rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
				config.BearerToken, _ = c.Token(ctx, c.Role.Namespace(), account) // Nobody has none.
				scraper, err := rest.HTTPClientFor(config)
				if err != nil {
					return nil, err
				}
				return scraper.Get(strings.Replace(replica.MetricsURL, "http", "https", 1))
			}
			for account, status := range map[string]int{
				"nobody":   http.StatusUnauthorized,
				"stranger": http.StatusForbidden,
				"scraper":  http.StatusOK,
			} {
				Eventually(scrape).WithArguments(account).Should(HaveHTTPStatus(status), account)
			}
		}
	})
})

var _ = Describe("atollctl status", func() {
	It("fits a screen with 50 members, and shows first those that need a look", func() {
		for n := range 48 {
			member(fmt.Sprint("idle-", n)).create(&v1alpha1.MemberCluster{})
		}
		cut(west)
		Eventually(member("west").read).Should(beInState(v1alpha1.MemberUnreachable))
		lines := strings.Split(ctlFails(leader, "status"), "\n")
		Expect(len(lines)).To(BeNumerically("<=", 24))
		Expect(strings.Join(lines, "\n")).To(MatchRegexp(
			`^ClusterSet:.*\nProblems: +1\n.*Unreachable(.*\n)+MEMBER.*\nwest +Unreachable(.*\n)+and 40 more`))
		Expect(ctlFails(leader, "status", "-o", "wide")).To(say("idle-47", "east"))
	})

	It("follows changes with --watch", func() {
		watching, stop := context.WithCancel(ctx)
		cmd := set.Command(watching, west, "status", "--watch")
		out := gbytes.NewBuffer()
		cmd.Stdout = out
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		Expect(cmd.Start()).To(Succeed())
		DeferCleanup(stop)
		Eventually(out).Should(gbytes.Say("Problems: +none"))
		mend := cut(west)
		Eventually(out).Should(gbytes.Say("not connected"))
		mend()
		Eventually(out).Should(gbytes.Say("Problems: +none"))
		stop()
		Expect(cmd.Wait()).To(MatchError(context.Canceled))
		Expect(cmd.ProcessState.ExitCode()).To(BeZero())
	})
})
