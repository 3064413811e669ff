package harness

import "strings"

// A dozen control planes share two cores in `make test`, so what each costs while it starts and idles sets its time.
// Nothing here changes what an API server answers.

// leanServerEnv has etcd and kube-apiserver spend less on garbage and on waking threads.
var leanServerEnv = []string{"GOMAXPROCS=1", "GOGC=200"}

// unwatched are resources that no controller of Atoll's watches. A watch cache has timers, and a watch on etcd.
var unwatched = strings.Fields(`
	endpoints limitranges persistentvolumeclaims persistentvolumes podtemplates replicationcontrollers
	resourcequotas serviceaccounts
	apiservices.apiregistration.k8s.io
	certificatesigningrequests.certificates.k8s.io
	controllerrevisions.apps daemonsets.apps deployments.apps replicasets.apps statefulsets.apps
	cronjobs.batch jobs.batch
	csidrivers.storage.k8s.io csinodes.storage.k8s.io csistoragecapacities.storage.k8s.io
	storageclasses.storage.k8s.io volumeattachments.storage.k8s.io volumeattributesclasses.storage.k8s.io
	deviceclasses.resource.k8s.io resourceclaims.resource.k8s.io resourceclaimtemplates.resource.k8s.io
	resourceslices.resource.k8s.io
	flowschemas.flowcontrol.apiserver.k8s.io prioritylevelconfigurations.flowcontrol.apiserver.k8s.io
	horizontalpodautoscalers.autoscaling
	ingressclasses.networking.k8s.io ingresses.networking.k8s.io networkpolicies.networking.k8s.io
	mutatingwebhookconfigurations.admissionregistration.k8s.io
	poddisruptionbudgets.policy
	priorityclasses.scheduling.k8s.io
	runtimeclasses.node.k8s.io
`)

func leanServerFlags() map[string]string {
	return map[string]string{"watch-cache-sizes": strings.Join(unwatched, "#0,") + "#0"}
}
