package main

import (
	"cmp"
	"errors"
	"flag"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"atoll.dev/atoll/internal/kube"
)

// options are the flags that every role has.
type options struct {
	namespace     string
	replica       string
	probeAddress  string
	pprofAddress  string
	metrics       metrics.Options
	electionLease time.Duration
	log           zap.Options
}

func addOptions(cmd *cobra.Command, namespace string) *options {
	o, flags := &options{}, cmd.Flags()
	if namespace != "" {
		flags.StringVarP(&o.namespace, "namespace", "n", namespace, "Namespace that holds the ClusterSet")
	}
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", "", "address of /healthz and /readyz; empty serves neither")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "", "address of /debug/pprof; empty does not serve it")
	flags.StringVar(&o.metrics.BindAddress, "metrics-bind-address", "", "address of /metrics; empty does not serve it")
	flags.BoolVar(&o.metrics.SecureServing, "metrics-secure", true, "serve /metrics over TLS, and only to those whom RBAC lets get that URL")
	flags.StringVar(&o.metrics.CertDir, "metrics-cert-dir", "", "directory of tls.crt and tls.key for /metrics; without one the certificate is self-signed")

	goFlags := flag.NewFlagSet("", flag.ContinueOnError)
	config.RegisterFlags(goFlags)
	o.log.BindFlags(goFlags)
	flags.AddGoFlagSet(goFlags)
	return o
}

// addElectedOptions is addOptions for a role whose replicas elect one.
func addElectedOptions(cmd *cobra.Command, namespace string) *options {
	o, flags := addOptions(cmd, namespace), cmd.Flags()
	flags.StringVar(&o.replica, "replica-name", "", "a name that no other running replica has, such as the Pod's; with it a restart need not wait for its own old election Lease")
	flags.DurationVar(&o.electionLease, "leader-elect-lease-duration", 15*time.Second, "how long a standby waits for an elected replica that has gone silent")
	return o
}

// complete sets up the log, and adds to a role's own options those that all roles share.
func (o *options) complete(role *manager.Options) (*rest.Config, error) {
	log.SetLogger(zap.New(zap.UseFlagOptions(&o.log)))
	klog.SetLogger(log.Log)
	role.Scheme = kube.Scheme
	role.Metrics = o.metrics
	if role.Metrics.BindAddress = cmp.Or(o.metrics.BindAddress, "0"); o.metrics.SecureServing {
		role.Metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	role.HealthProbeBindAddress, role.PprofBindAddress = o.probeAddress, o.pprofAddress
	return config.GetConfig()
}

// renewal is the time between two renewals of the election Lease, and two looks at it by a standby.
func (o *options) renewal() time.Duration { return o.electionLease / 15 }

// newManager returns the manager of a role whose replicas elect one.
func (o *options) newManager(election string, role manager.Options) (manager.Manager, error) {
	if o.electionLease < time.Second {
		return nil, errors.New("--leader-elect-lease-duration must be at least 1s")
	}
	restConfig, err := o.complete(&role)
	if err != nil {
		return nil, err
	}
	renewDeadline := o.electionLease * 2 / 3
	lock := &kube.LeaderLock{}
	lock.Interface, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, o.namespace, election,
		resourcelock.ResourceLockConfig{Identity: cmp.Or(o.replica, string(uuid.NewUUID()))}, restConfig, renewDeadline)
	if err != nil {
		return nil, err
	}
	role.LeaderElectionResourceLockInterface, role.BaseContext = lock, lock.Context
	role.LeaderElection, role.LeaderElectionID, role.LeaderElectionReleaseOnCancel = true, election, true
	role.LeaseDuration, role.RenewDeadline, role.RetryPeriod = &o.electionLease, &renewDeadline, new(o.renewal())

	mgr, err := manager.New(restConfig, role)
	if err != nil {
		return nil, err
	}
	// Neither probe looks at another cluster: its outage must not restart or unready us.
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}
