// Command atoll runs Atoll's controllers, in one of their roles. It owns their flags and
// builds their managers. It may import any package but those of the tests.
package main

import (
	"os"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no root CAs, and a leader may use a public one.
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"atoll.dev/atoll/internal/version"
)

func main() {
	root := &cobra.Command{
		Use:          "atoll",
		Short:        "Run Atoll's controllers",
		Version:      version.String(),
		SilenceUsage: true,
	}
	root.AddCommand(
		leaderCommand(), memberCommand(), agentCommand(), proxyCommand(), registryCommand(), consulCommand(),
		probeCommand(), uninstallCommand(),
	)
	if root.ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}
