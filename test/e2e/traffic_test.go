//go:build lab

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

var _ = Describe("A Pod in west that calls a Service of both members", Ordered, Label("traffic"), func() {
	const (
		lease = 10 * time.Second
		// imports shows every write to what west has imported.
		imports = "kubectl --context west -n shop get endpointslices,services,serviceimports -l atoll.dev/service " +
			"-o jsonpath='{.items[*].metadata.resourceVersion}'"
	)
	var (
		client caller
		since  time.Time
	)
	inALab(lab.Options{})
	BeforeAll(func() {
		Expect(l.Install(ctx)).To(Succeed())
		sh("atollctl --context leader init --lease-duration " + lease.String())
		exportCart("east")
		exportCart("west")
		client = startCaller("west-2", "cart.shop.svc.clusterset.local")
		Eventually(client.settledSources).Should(ConsistOf("east", "west"))
		since = time.Now()
	})
	// Each check takes over where the last one ended, so no call goes unseen.
	expectNoFailure := func() {
		GinkgoHelper()
		now := time.Now()
		calls := client.upTo(since)
		Expect(failures(calls)).To(BeEmpty())
		Expect(sources(calls)).To(ConsistOf("east", "west"))
		AddReportEntry("calls", len(calls))
		since = now
	}

	It("loses no request while east rolls its Deployment", func() {
		sh(`old=$(kubectl --context east -n shop get pods -l app=cart -o name)
			kubectl --context east -n shop rollout restart deployment cart
			kubectl --context east -n shop rollout status deployment cart
			kubectl --context east -n shop wait --for delete --timeout 2m $old`)
		expectNoFailure()
		Expect(client.settledSources()).To(ContainElement("east"))
	})

	It("loses none, and no import is written, while Atoll is upgraded", func() {
		before := sh(imports)
		Expect(sh("atollctl upgrade --contexts east,west,leader --image " + lab.NextAtollImage)).
			To(ContainSubstring("Every part is upgraded"))
		Expect(sh("for c in leader east west; do atollctl --context $c check -o wide | grep versions; done")).
			To(And(ContainSubstring(lab.NextAtollImage), Not(ContainSubstring("broken"))))
		expectHealthy("leader", "east", "west")
		expectNoFailure()
		Expect(sh(imports)).To(And(Not(BeEmpty()), Equal(before)))
	})

	It("loses none while each Atoll Pod is deleted", func() {
		sh(`churn() {
				for pod in $(kubectl --context $1 -n $2 get pods -o name); do
					kubectl --context $1 -n $2 delete --ignore-not-found $pod
					for workload in $(kubectl --context $1 -n $2 get deployments,daemonsets -o name); do
						kubectl --context $1 -n $2 rollout status $workload
					done
				done
			}
			churn leader atoll-leader; churn east atoll-system; churn west atoll-system`)
		expectHealthy("leader", "east", "west")
		expectNoFailure()
	})

	It("loses none while the leader is off for longer than a lease, and on again", func() {
		before := sh(imports)
		Expect(l.Leader.Nodes[0].PowerOff()).To(Succeed())
		Eventually(try("atollctl --context west status || true")).Should(ContainSubstring("LeaderUnreachable"))
		Consistently(try(imports), lease, time.Second).Should(Equal(before))
		Expect(l.Leader.Nodes[0].PowerOn()).To(Succeed())
		expectHealthy("leader", "east", "west")
		Consistently(try(imports), lease, time.Second).Should(Equal(before))
		expectNoFailure()
	})

	It("loses none while traffic is taken off east, and given back", func() {
		for off, back := range map[string]string{"leader drain": "leader undrain", "west exclude": "west include"} {
			sh("atollctl --context " + off + " east")
			Eventually(client.settledSources).Should(ConsistOf("west"))
			sh("atollctl --context " + back + " east")
			Eventually(client.settledSources).Should(ConsistOf("east", "west"))
		}
		expectNoFailure()
	})

	It("loses none, and sends none to a drained member, while the leader is restored from a backup", func() {
		const settings = "kubectl --context leader -n atoll-leader get clusterset prod -o jsonpath={.spec}"
		sh("atollctl --context leader init --tunnel-mtu 1300; atollctl --context leader drain west")
		Eventually(client.settledSources).Should(ConsistOf("east"))
		expectNoFailure()
		before := sh(settings)
		sh(`atollctl --context leader backup --output-file "$TMPDIR/prod.backup.yaml"`)

		Expect(l.WipeLeader(ctx)).To(Succeed())
		sh(`cd "$TMPDIR"
			atollctl --context leader deploy leader --timeout 5m --image ` + lab.NextAtollImage + `
			atollctl --context leader restore -f prod.backup.yaml
			for member in west east; do
				atollctl --context leader create membertoken $member --output-file $member.join.yaml
				atollctl --context $member join -f $member.join.yaml
			done`)
		expectHealthy("leader", "east", "west")
		Consistently(client.settledSources, lease).Should(ConsistOf("east"))
		Expect(sources(client.upTo(since))).To(ConsistOf("east"))
		Expect(sh(settings)).To(Equal(before))

		sh("atollctl --context leader undrain west")
		Eventually(client.settledSources).Should(ConsistOf("east", "west"))
		expectNoFailure()
	})

	It("has a webhook behind its Service that refuses a second gateway", func() {
		const createSecond = `kubectl --context west -n atoll-system get clustergateway active -o json |
			sed 's/"active"/"second"/' | kubectl --context west create -f -`
		Expect(try(createSecond)()).
			Error().To(MatchError(And(ContainSubstring("denied the request"), ContainSubstring("west-2"))))
	})

	It("reaches each port of a database when that is ready, through a rolling restart", rollADatabase)

	It("reaches a host that has registered itself, for as long as it runs", registerAHost)

	It("settles on west's own Pods when east dies", func() {
		died := time.Now()
		for _, n := range l.East.Nodes {
			Expect(n.PowerOff()).To(Succeed())
		}
		Eventually(client.settledSources).Should(ConsistOf("west"))
		settled := time.Now()
		Consistently(func() []string { return sources(client.upTo(settled.Add(-time.Second))) }, lease).
			Should(ConsistOf("west"))
		AddReportEntry("calls failed for, with a lease of "+lease.String(), outage(client.upTo(died), died))
	})
})
