// Package figures is the table that `make bench` prints. The lab's specs add their rows to it through a file.
package figures

import (
	"fmt"
	"strings"
)

// Row is one figure beside its target.
type Row struct {
	What, Measured, Target string
	Met                    bool
}

// AtMost returns the Row of a figure that should not exceed a limit. format is for both, and has one verb.
func AtMost(what string, measured, limit float64, format string) Row {
	return newRow(what, measured, limit, format, measured <= limit)
}

// AtLeast is AtMost for a figure that should reach a limit.
func AtLeast(what string, measured, limit float64, format string) Row {
	return newRow(what, measured, limit, format, measured >= limit)
}

func newRow(what string, measured, limit float64, format string, met bool) Row {
	return Row{What: what, Measured: fmt.Sprintf(format, measured), Target: fmt.Sprintf(format, limit), Met: met}
}

// Beside adds what the figure is made of, such as its baseline.
func (r Row) Beside(format string, args ...any) Row {
	r.Measured += ": " + fmt.Sprintf(format, args...)
	return r
}

// Table returns the rows in Markdown. A target that is missed is bold.
func Table(rows []Row) string {
	var table strings.Builder
	table.WriteString("| | Measured | Target |\n|---|---|---|\n")
	for _, r := range rows {
		if !r.Met {
			r.Target = "**" + r.Target + "**"
		}
		fmt.Fprintf(&table, "| %s | %s | %s |\n", r.What, r.Measured, r.Target)
	}
	return table.String()
}
