// Package ctl is atollctl: it parses flags and prints results. What the commands do is in the packages
// beneath it, and in sandbox. It may import apis, registrar and internal, but no controller.
package ctl

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"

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

// cli is what every command has: the streams and the global flags.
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
	root := &cobra.Command{
		Use:           "atollctl",
		Short:         "Join Kubernetes clusters into a ClusterSet",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl atoll"}
	}
	c.flags.AddFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(c.commands()...)
	root.SetArgs(args[1:])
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

func (c *cli) commands() []*cobra.Command {
	return []*cobra.Command{
		// Installing.
		group("deploy", "Install CRDs, RBAC and the controller",
			c.deployLeader(), c.deployMember(),
			c.deployDNS(), c.deployRegistry(), c.deployConsulSync()),
		group("undeploy", "Uninstall all but the CRDs",
			c.undeploy(manifests.Leader,
				"End the set, which must have no members left, and uninstall the leader and its Consul sync"),
			c.undeploy(manifests.Member, "Leave the set, and uninstall the member, its DNS and its registry"),
			c.undeploy(manifests.Registry, "Uninstall the leased registry; its records expire ten minutes later"),
			c.undeployConsulSync(),
			c.undeploy(manifests.DNS,
				"Restore the cluster's Corefile, and uninstall the CoreDNS for clusterset.local")),
		c.upgrade(),
		c.backup(),
		c.restore(),

		// Membership.
		c.initSet(),
		group("create", "Create a member's token", c.createToken()),
		group("delete", "Revoke a member's tokens", c.onMember("membertoken",
			"On the leader, revoke every token of a member, which stays in the set", admin.Admin.DeleteToken)),
		c.join(),
		c.onCluster(manifests.Member, "leave", "Take this cluster out of its set", admin.Admin.Leave),
		group("remove", "Remove a member from the set", c.onMember("member",
			"On the leader, revoke a member's access and remove all that it exported", admin.Admin.RemoveMember)),
		group("rotate", "Replace a key", c.onCluster(manifests.Member, "proxy-key",
			"On a member, give its proxies a new key while traffic flows", admin.Admin.RotateProxyKey)),
		c.onCluster(manifests.Leader, "destroy",
			"On the leader, end a set that has no members left", admin.Admin.Destroy),

		// Services and their traffic.
		c.export(),
		c.unexport(),
		c.move(),
		c.onMember("drain", "On the leader, take ClusterSet IP traffic off a member", admin.Admin.Drain),
		c.onMember("undrain", "On the leader, give a drained member its traffic back", admin.Admin.Undrain),
		c.onPeer("exclude",
			"On a member, withhold all endpoints of a cluster, with or without the leader", admin.Admin.Exclude),
		c.onPeer("include", "On a member, use an excluded cluster again", admin.Admin.Include),
		c.register(),

		// Inspecting and trying out.
		c.status(),
		c.get(),
		c.check(),
		group("trace", "Find where a Service's path is broken", c.traceService()),
		c.verify(),
		sandboxCommand(),
	}
}

// explain adds the next step to the errors that any command can meet.
func explain(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Sprintf("cannot reach the cluster's API server (%v): "+
			"check --kubeconfig and --context, and that it is up", failed)
	}
	if meta.IsNoMatchError(err) {
		return "Atoll is not installed in this cluster: " +
			"check --context, or run `atollctl deploy leader` or `atollctl deploy member`"
	}
	return err.Error()
}
