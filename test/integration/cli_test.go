package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/membership/join"
)

func readJoinFile(path string) join.File {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	file, err := join.ReadFile(bytes.NewReader(text))
	Expect(err).NotTo(HaveOccurred())
	return file
}

func writeJoinFile(path string, file join.File) {
	GinkgoHelper()
	text, err := file.Marshal()
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(path, text, 0o600)).To(Succeed())
}

var _ = Describe("atollctl", func() {
	DescribeTable("refuses a bad join file, says what to do, and leaves nothing behind", func(
		spoil func(*join.File), words ...string,
	) {
		path := invite("north")
		file := readJoinFile(path)
		spoil(&file)
		writeJoinFile(path, file)

		Expect(ctlFails(north, "join", "-f", path)).To(And(say(words...), Not(say(file.Token))))
		expectNoMembership(north)
		Expect(member("north").read()).To(beInState(v1alpha1.MemberPending))
	},
		Entry("truncated", func(f *join.File) { f.ExpiresAt = "" }, "truncated", "copy the whole file again"),
		Entry("expired", func(f *join.File) { f.ExpiresAt = "2020-01-02T03:04:05Z" },
			"expired at 2020-01-02T03:04:05Z", "atollctl create membertoken north"),
		Entry("for another set", func(f *join.File) { f.ClusterSet = "other" },
			`leads the set "sandbox", not "other"`, "use a join file from"),
		Entry("for an ID that was not admitted", func(f *join.File) { f.ClusterID = "south" },
			`has not admitted "south"`, "atollctl create membertoken south"),
		Entry("with a wrong CA", func(f *join.File) { f.CA = string(west.Config.CAData) },
			"does not match the CA", "--certificate-authority"),
		Entry("with a damaged token", func(f *join.File) { f.Token += "x" },
			"does not accept the token", "atollctl create membertoken north"),
		Entry("with a server that hangs up", func(f *join.File) {
			f.Server = "https://" + set.Route("north", leader.Address)
			cut(north)
		}, "cannot reach the leader", "--server"),
		Entry("with a server that never answers", func(f *join.File) {
			f.Server = "https://" + set.Route("north", leader.Address)
			cut(north)
			set.Links["north"].Silence()
		}, "no answer in time", "--server"),
	)

	It("does not move a member to another ID", func() {
		Expect(ctlFails(east, "join", "-f", invite("north"))).To(say(`already the member "east"`, "atollctl leave"))
	})

	It("does not call a member joined while its controller is down", func() {
		joinNorth()
		kill(north.Controllers...)
		Expect(ctlFails(north, "join", "-f", invite("north"), "--timeout", "1s")).To(say("controller has not acted"))
	})

	It("leaves the webhook where it is when deploy is repeated", func() {
		ctl(north, "deploy", "member")
		active := gatewayOn("north-1", v1alpha1.DefaultMemberNamespace, "active")
		Expect(north.Client.Create(ctx, active, client.DryRunAll)).To(Succeed())
	})

	It("admits nobody when it cannot write the join file", func() {
		unwritable := filepath.Join(GinkgoT().TempDir(), "missing", "join")
		Expect(ctlFails(leader, "create", "membertoken", "south", "--output-file", unwritable)).To(say("cannot write"))
		Expect(member("south").read()).To(BeNil())
	})

	It("puts another address and CA into a join file", func() {
		ca := filepath.Join(GinkgoT().TempDir(), "ca.pem")
		Expect(os.WriteFile(ca, west.Config.CAData, 0o600)).To(Succeed())
		path := invite("south", "--server", "https://hub.example.com", "--certificate-authority", ca)
		Expect(readJoinFile(path)).To(And(
			HaveField("Server", "https://hub.example.com"), HaveField("CA", string(west.Config.CAData))))
	})

	It("prints manifests in a dry run, never the token, and changes nothing", func() {
		path := invite("north")
		printed := ctl(north, "join", "-f", path, "--dry-run")
		Expect(printed).To(And(
			say("kind: ClusterSet", "secretName: atoll-join"),
			Not(say("token:")),
			Not(say(readJoinFile(path).Token)),
		))
		expectNoMembership(north)

		admission := ctl(leader, "create", "membertoken", "south", "--dry-run")
		Expect(admission).To(say("kind: MemberCluster", "kind: RoleBinding"))
		Expect(member("south").read()).To(BeNil())
		removal := ctl(leader, "remove", "member", "east", "--dry-run")
		Expect(removal).To(say("would delete MemberCluster atoll-leader/east"))
		Expect(ctl(east, "leave", "--dry-run")).To(say("would delete ClusterSet"))
		Expect(member("east").read()).To(beInState(v1alpha1.MemberReady))
		Expect(clusterSet(east).read()).NotTo(BeNil())
	})

	It("ships manifests and samples that the API server accepts", func() {
		for _, role := range []manifests.Role{manifests.Leader, manifests.Member} {
			printed := ctl(leader, "deploy", string(role), "--image", "example.com/atoll:v1", "--dry-run")
			sample, err := os.ReadFile("../../config/samples/" + string(role) + ".yaml")
			Expect(err).NotTo(HaveOccurred())
			objects, err := manifests.Decode([]byte(printed + "---\n" + string(sample)))
			Expect(objects, err).To(ContainElement(HaveField("TypeMeta.Kind", "Deployment")))
			for _, obj := range objects {
				c := north.Client
				if role == manifests.Leader {
					c = leader.Client
				}
				Expect(client.IgnoreAlreadyExists(c.Create(ctx, obj, client.DryRunAll))).To(Succeed())
			}
		}
	})

	It("prints aligned tables, JSON and YAML", func() {
		lines := strings.Split(ctl(west, "get", "clusterinfoimports", "-o", "wide"), "\n")
		Expect(lines[1]).To(HavePrefix("east "))
		column := strings.Index(lines[1], "10.96.0.0/16")
		Expect(column).To(And(BeNumerically(">", 0), Equal(strings.Index(lines[0], "SERVICE CIDRS"))))
		Expect(ctl(west, "get", "clusterinfoimports")).NotTo(say("SERVICE CIDRS"))

		var list v1alpha1.MemberClusterList
		Expect(json.Unmarshal([]byte(ctl(leader, "get", "members", "-o", "json")), &list)).To(Succeed())
		Expect(list.Items).To(HaveExactElements(HaveField("Name", "east"), HaveField("Name", "west")))
		var one v1alpha1.ClusterGateway
		Expect(yaml.Unmarshal([]byte(ctl(east, "get", "gateway", "active", "-o", "yaml")), &one)).To(Succeed())
		Expect(one.Spec).To(Equal(gateway(east).get().Spec))
		for _, what := range []string{"clusterset", "membertoken", "resourceexports", "resourceimports"} {
			Expect(ctl(leader, "get", what, "-A")).To(HavePrefix("NAMESPACE "))
		}
		Expect(ctlFails(leader, "get", "members", "nobody")).To(say(`"nobody" is not among the members`))
	})

	It("exits 0 from status when all is well, and 1 when the controller is down", func() {
		var report status.Report
		Eventually(func() error {
			output, err := set.Ctl(ctx, east, "status", "-o", "json")
			Expect(json.Unmarshal([]byte(output), &report)).To(Succeed())
			return err
		}).Should(Succeed())
		Expect(report.Sets).To(ConsistOf(And(
			HaveField("Connected", true),
			HaveField("Members", ConsistOf(HaveField("ClusterID", "west"))),
		)))

		kill(east.Controllers...)
		Eventually(func() error {
			_, err := set.Ctl(ctx, east, "status")
			return err
		}).Should(MatchError(say("exit status 1", "ControllerDown")))
	})

	It("stops and starts a process of the sandbox", func() {
		controller := north.Controllers[0]
		ctl(north, "sandbox", "stop", controller.Name(), "--dir", set.Dir)
		Consistently(controller.Pid).Should(BeZero())
		ctl(north, "sandbox", "start", controller.Name(), "--dir", set.Dir)
		Expect(filepath.Join(set.Dir, "north-controller.pid")).To(BeARegularFile())
		Expect(ctlFails(north, "sandbox", "stop", "nothing", "--dir", set.Dir)).To(say("it has leader-controller"))
	})
})
