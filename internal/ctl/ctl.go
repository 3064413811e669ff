// Package ctl is atollctl: flags in, text out. What the commands do is in admin,
// overview and sandbox.
package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Kubeconfigs with an OIDC provider.
	"sigs.k8s.io/controller-runtime/pkg/log"

	"atoll.dev/atoll/internal/ctl/admin"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/version"
)

// errReported ends a command with status 1 after it has said why.
var errReported = errors.New("reported")

// cli is what every command has.
type cli struct {
	genericiooptions.IOStreams
	flags *genericclioptions.ConfigFlags
}

// Run runs atollctl, and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	log.SetLogger(logr.Discard())
	c := &cli{IOStreams: streams, flags: &genericclioptions.ConfigFlags{
		KubeConfig: new(""), Context: new(""), Namespace: new(""), Timeout: new("10s"), Impersonate: new(""),
	}}
	root := &cobra.Command{Use: "atollctl", Short: "Join Kubernetes clusters into a ClusterSet", Version: version.String(), SilenceUsage: true, SilenceErrors: true}
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl atoll"}
	}
	c.flags.AddFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		group("deploy", "Install CRDs, RBAC and the controller", c.deploy(manifests.Leader), c.deploy(manifests.Member), c.deployDNS(), c.deployRegistry(), c.deployConsulSync()),
		group("undeploy", "Uninstall all but the CRDs",
			c.undeploy(manifests.Leader, "End the set, which must have no members left, and uninstall the leader and its Consul sync"),
			c.undeploy(manifests.Member, "Leave the set, and uninstall the member, its DNS and its registry"),
			c.undeploy(manifests.Registry, "Uninstall the leased registry; its records then expire"),
			c.undeploy(manifests.ConsulSync, "Uninstall the Consul sync; its entries stay until `atoll consul-sync --purge`"),
			c.undeploy(manifests.DNS, "Restore the cluster's Corefile, and uninstall the CoreDNS for clusterset.local")),
		c.initSet(), c.join(), c.leave(), c.destroy(), c.status(), c.get(), c.check(), c.verify(), c.register(),
		group("trace", "Find where the way of a Service is broken", c.traceService()),
		group("create", "Create a member's token", c.createToken()),
		group("delete", "Void a member's tokens", c.deleteToken()),
		group("remove", "Remove a member from the set", c.removeMember()),
		c.onService("export", "Offer a Service to the set", admin.Admin.Export),
		c.onService("unexport", "Take a Service back from the set", admin.Admin.Unexport),
		c.onMember("drain", "On the leader, take ClusterSet IP traffic off a member", admin.Admin.Drain),
		c.onMember("undrain", "On the leader, give a drained member its traffic back", admin.Admin.Undrain),
		c.onPeer("exclude", "On a member, withhold all endpoints of a cluster, with or without the leader", admin.Admin.Exclude),
		c.onPeer("include", "On a member, use an excluded cluster again", admin.Admin.Include),
		c.sandbox(),
	)
	root.SetArgs(args[1:])
	root.SetIn(c.In)
	root.SetOut(c.Out)
	root.SetErr(c.ErrOut)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(c.ErrOut, "error:", explain(err))
	}
	if child, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(child.ExitCode(), 1)
	}
	return 1
}

// explain adds the next step to the errors that any command can meet.
func explain(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Sprintf("cannot reach the cluster's API server (%v): check --kubeconfig and --context, and that it is up", failed)
	}
	if meta.IsNoMatchError(err) {
		return "Atoll is not installed in this cluster: check --context, or run `atollctl deploy leader` or `atollctl deploy member`"
	}
	return err.Error()
}

// group returns a command that only has subcommands, and fails without one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}}
	cmd.AddCommand(commands...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var known []string
		for _, sub := range cmd.Commands() {
			known = append(known, strings.TrimSuffix(sub.Use, " [NAME...]"))
		}
		return fmt.Errorf("`%s` takes one of: %s", cmd.CommandPath(), strings.Join(known, ", "))
	}
	return cmd
}

// takes requires one argument, and names it.
func takes(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("`%s` takes one argument, %s", cmd.CommandPath(), what)
		}
		return nil
	}
}

// namespace is the one given with -n. The context's is for workloads, and is not Atoll's.
func (c *cli) namespace(role manifests.Role) string {
	return cmp.Or(*c.flags.Namespace, role.Namespace())
}

// changing completes a command that changes a cluster with the flags that all such have.
func (c *cli) changing(cmd *cobra.Command, role manifests.Role, run func(context.Context, admin.Admin, []string) error) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "change nothing, and print the manifests that would be applied")
	wait := cmd.Flags().Bool("wait", true, "wait until the result is true")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "how long to wait")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		a := admin.Admin{Namespace: c.namespace(role), Proxies: c.proxies(), Out: c.Out, DryRun: *dryRun}
		if *wait {
			a.Wait = *timeout
		}
		// The manifests of an installation depend on no cluster.
		if a.Client, err = c.client(); err != nil && (!*dryRun || cmd.Parent().Name() != "deploy") {
			return err
		}
		return run(cmd.Context(), a, args)
	}
	return cmd
}
