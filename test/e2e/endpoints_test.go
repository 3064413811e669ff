//go:build lab

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"

	"atoll.dev/atoll/test/e2e/lab"
)

// rollADatabase restarts a StatefulSet whose two ports become ready at different times.
func rollADatabase() {
	sh(`kubectl --context east apply -f test/e2e/testdata/db.yaml
		kubectl --context east -n shop rollout status statefulset db
		atollctl --context east -n shop export service db`)
	peers := startCaller("west-1", "db.shop.svc.clusterset.local:7000")
	clients := startCaller("west-1", "db.shop.svc.clusterset.local:9042")
	defer sh("kubectl --context west -n shop delete --now pod " + peers.pod + " " + clients.pod)
	began := time.Now()
	sh(`kubectl --context east -n shop rollout restart statefulset db
		kubectl --context east -n shop rollout status statefulset db`)
	uids := strings.Fields(sh("kubectl --context east -n shop get pods -l app=db -o jsonpath={.items[*].metadata.uid}"))
	Eventually(clients.settledSources).Should(And(HaveLen(3), ConsistOf(uids)))

	toPeers, toClients := peers.upTo(began), clients.upTo(began)
	first := func(calls []call, uid string) time.Time {
		return calls[slices.IndexFunc(calls, func(c call) bool { return c.from == uid })].began
	}
	for _, uid := range uids {
		Expect(first(toPeers, uid)).
			To(BeTemporally("<", first(toClients, uid).Add(-time.Second)), "the peer port opens first")
	}
	answers := map[string]int{}
	for _, c := range slices.Concat(toPeers, toClients) {
		answers[c.rest]++
	}
	Expect(answers).
		To(And(HaveLen(2), HaveKey("fine"), HaveKey("finishing")), "no call fails, or reaches a Pod that is ending")
}

// registerAHost runs a server outside any Pod, which leases its endpoint from the registry.
func registerAHost() {
	sh(`atollctl --context east deploy registry --timeout 3m --image ` + lab.AtollImage + `
		kubectl --context east -n shop create service clusterip vm --tcp 80:8080 --dry-run=client -o yaml |
			sed '/selector:/,+1d' | kubectl --context east create -f -
		kubectl --context east -n shop annotate service vm atoll.dev/leased-endpoints=true
		atollctl --context east -n shop export service vm
		kubectl --context east -n shop create rolebinding vm --clusterrole atoll-registrant \
			--serviceaccount shop:default
		kubectl --context east -n shop create token default >"$TMPDIR/vm.token"
		kubectl --context east -n atoll-system get secret atoll-registry-tls -o jsonpath='{.data.tls\.crt}' |
			base64 -d >"$TMPDIR/vm.crt"`)
	host := l.East.Nodes[1]
	registry := kubectl(l.East, "-n atoll-system get service atoll-registry -o jsonpath={.spec.clusterIP}")
	running, stop := context.WithTimeout(ctx, 3*time.Minute)
	defer stop()
	workload := host.Command(running, fmt.Sprintf(`cd %q/work
		exec ./atollctl register vm-1 -n shop --service vm --address %s --ttl 5s --token-file vm.token \
			--server %s --certificate-authority vm.crt --tls-server-name atoll-registry.atoll-system.svc \
			-- sh -c 'echo $$ >/run/vm.pid; exec ./shop serve vm'`, l.Dir, host.IP(), registry))
	Expect(workload.Start()).To(Succeed())

	client := startCaller("west-1", "vm.shop.svc.clusterset.local")
	defer sh("kubectl --context west -n shop delete --now pod " + client.pod)
	Expect(client.settledSources()).To(ConsistOf("vm"))
	on(host, "kill $(cat /run/vm.pid)")
	Expect(workload.Wait()).To(Succeed())
	Eventually(try("kubectl --context west -n shop get endpointslices -l atoll.dev/service=vm -o name")).
		Should(BeEmpty())
}
