package main

import (
	"github.com/spf13/cobra"

	"atoll.dev/atoll/internal/ctl/verify/probe"
)

func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "probe [TARGET...]",
		Short:  "Be a Pod of `atollctl verify`: a server, or with targets a client",
		Hidden: true,
		RunE: func(cmd *cobra.Command, targets []string) error {
			if len(targets) == 0 {
				return probe.Serve(cmd.Context())
			}
			return probe.Report(cmd.Context(), targets)
		},
	}
}
