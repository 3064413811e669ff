// Command atoll runs Atoll's controllers, in the role of a leader or of a member.
package main

import (
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

func main() {
	root := &cobra.Command{Use: "atoll", Short: "Run Atoll's controllers", SilenceUsage: true}
	root.AddCommand(leaderCommand(), memberCommand())
	if root.ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}
