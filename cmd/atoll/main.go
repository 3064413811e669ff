// Command atoll runs Atoll's controllers, in one of their roles.
package main

import (
	"os"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no roots of its own, and a leader may have a public certificate.
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"atoll.dev/atoll/internal/version"
)

func main() {
	root := &cobra.Command{Use: "atoll", Short: "Run Atoll's controllers", Version: version.String(), SilenceUsage: true}
	root.AddCommand(leaderCommand(), memberCommand(), agentCommand(), registryCommand(), consulCommand(), probeCommand())
	if root.ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}
