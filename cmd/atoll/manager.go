package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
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
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/errorlog"
	"atoll.dev/atoll/internal/kube/review"
	"atoll.dev/atoll/internal/kube/tolerant"
)

// options are the flags that the roles share.
type options struct {
	namespace     string
	replica       string
	probeAddress  string
	pprofAddress  string
	metrics       metrics.Options
	electionLease time.Duration
	log           zap.Options
	logSetUp      sync.Once
	// skipsHTTPSProxy is set by a role that reaches its own API server without HTTPS_PROXY.
	skipsHTTPSProxy bool
}

// addFlags adds the flags of every role. A role with no default Namespace gets no --namespace.
func (o *options) addFlags(cmd *cobra.Command, namespace string) {
	flags := cmd.Flags()
	if namespace != "" {
		flags.StringVarP(&o.namespace, "namespace", "n", namespace, "Namespace that holds the ClusterSet")
	}
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", "",
		"address of /healthz and /readyz; empty serves neither")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "", "address of /debug/pprof; empty does not serve it")
	flags.StringVar(&o.metrics.BindAddress, "metrics-bind-address", "", "address of /metrics; empty does not serve it")
	flags.BoolVar(&o.metrics.SecureServing, "metrics-secure", true,
		"serve /metrics over TLS, and only to those whom RBAC lets get that URL")
	flags.StringVar(&o.metrics.CertDir, "metrics-cert-dir", "",
		"directory of tls.crt and tls.key for /metrics; without one the certificate is self-signed")

	goFlags := flag.NewFlagSet("", flag.ContinueOnError)
	config.RegisterFlags(goFlags)
	o.log.BindFlags(goFlags)
	flags.AddGoFlagSet(goFlags)
}

// addElectedFlags is addFlags for a role whose replicas elect one.
func (o *options) addElectedFlags(cmd *cobra.Command, namespace string) {
	o.addFlags(cmd, namespace)
	cmd.Flags().StringVar(&o.replica, "replica-name", "",
		"a name that no other running replica has, such as the Pod's; "+
			"with it a restart need not wait for its own old election Lease")
	cmd.Flags().DurationVar(&o.electionLease, "leader-elect-lease-duration", 15*time.Second,
		"how long a standby waits for an elected replica that has gone silent")
}

// loadConfig sets up the log, and returns the way to the role's own cluster.
func (o *options) loadConfig() (*rest.Config, error) {
	o.logSetUp.Do(func() {
		log.SetLogger(errorlog.Once(zap.New(zap.UseFlagOptions(&o.log))))
		klog.SetLogger(log.Log)
	})
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	if o.skipsHTTPSProxy && restConfig.Proxy == nil {
		restConfig.Proxy = http.ProxyURL(nil)
	}
	return tolerant.Config(restConfig), nil
}

// managerOptions adds, to a role's own options, those that all roles share.
func (o *options) managerOptions(role manager.Options) manager.Options {
	role.Scheme, role.MapperProvider = kube.Scheme, kube.NewMapper
	role.HealthProbeBindAddress = o.probeAddress
	role.PprofBindAddress = o.pprofAddress
	role.Metrics = o.metrics
	role.Metrics.BindAddress = cmp.Or(o.metrics.BindAddress, "0") // "0" turns the server off.
	if o.metrics.SecureServing {
		role.Metrics.FilterProvider = review.MetricsFilter
	}
	return role
}

// keepHeapSmall is for a role whose heap is mostly caches, and which mostly waits.
// Go would let that heap grow to twice its live size.
func keepHeapSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}

// retryPeriod is how often the elected replica renews the election Lease, and a standby polls it.
func (o *options) retryPeriod() time.Duration { return o.electionLease / 15 }

// runElected runs, until ctx ends, the manager of a role whose replicas elect one. setup adds its controllers.
func (o *options) runElected(
	ctx context.Context, election string, role manager.Options, setup func(manager.Manager) error,
) error {
	if o.electionLease < time.Second {
		return errors.New("--leader-elect-lease-duration must be at least 1s")
	}
	keepHeapSmall()
	restConfig, err := o.loadConfig()
	if err != nil {
		return err
	}
	renewDeadline := o.electionLease * 2 / 3
	lease, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, o.namespace, election,
		resourcelock.ResourceLockConfig{Identity: cmp.Or(o.replica, string(uuid.NewUUID()))}, restConfig, renewDeadline)
	if err != nil {
		return err
	}
	lock := &kube.LeaderLock{Interface: lease, Duration: o.electionLease}
	role.LeaderElectionResourceLockInterface, role.BaseContext = lock, lock.Context
	role.LeaderElection, role.LeaderElectionID, role.LeaderElectionReleaseOnCancel = true, election, true
	role.LeaseDuration, role.RenewDeadline, role.RetryPeriod = &o.electionLease, &renewDeadline, new(o.retryPeriod())

	return o.run(ctx, restConfig, role, func(mgr manager.Manager) error {
		// No probe looks at another cluster: its outage must not restart this Pod or make it unready.
		return errors.Join(setup(mgr), mgr.AddReadyzCheck("ping", healthz.Ping))
	})
}

// run runs a role's manager until ctx ends. setup adds its controllers.
func (o *options) run(
	ctx context.Context, restConfig *rest.Config, role manager.Options, setup func(manager.Manager) error,
) error {
	mgr, err := manager.New(restConfig, o.managerOptions(role))
	if err != nil {
		return err
	}
	if err := errors.Join(setup(mgr), mgr.AddHealthzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
