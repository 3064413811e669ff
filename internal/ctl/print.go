package ctl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/problem"
)

// outputFlag adds -o. Its value is checked before the command runs.
func outputFlag(cmd *cobra.Command, formats ...string) *string {
	format := cmd.Flags().StringP("output", "o", "", "one of: "+strings.Join(formats, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		*format = strings.ToLower(*format)
		if *format != "" && !slices.Contains(formats, *format) {
			return fmt.Errorf("there is no output format %q: use one of %s", *format, strings.Join(formats, ", "))
		}
		return nil
	}
	return format
}

// mapSlice returns what f makes of each item.
func mapSlice[T, U any](items []T, f func(T) U) (results []U) {
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

// printTable aligns rows under their headers.
// A column whose header ends in + shows only when wide, and one whose header is empty never does.
func printTable(out io.Writer, wide bool, headers []string, rows [][]string) error {
	table := metav1.Table{Rows: make([]metav1.TableRow, len(rows))}
	for column, header := range headers {
		name, onlyWide := strings.CutSuffix(header, "+")
		if name == "" || (onlyWide && !wide) {
			continue
		}
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name})
		for i, row := range rows {
			table.Rows[i].Cells = append(table.Rows[i].Cells, cmp.Or(row[column], "<none>"))
		}
	}
	return printers.NewTablePrinter(printers.PrintOptions{}).PrintObj(&table, out)
}

// bad and good colour text, but only on a terminal, and not if NO_COLOR is set.
var bad, good = color.New(color.FgRed).Sprint, color.New(color.FgGreen).Sprint

// printColoured is printTable with some rows marked as bad.
// It colours whole lines, since a colour's code would count towards a cell's width.
func printColoured(out io.Writer, wide bool, headers []string, rows [][]string, isBad func(row int) bool) error {
	var table strings.Builder
	err := printTable(&table, wide, headers, rows)
	for i, line := range strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n") {
		if i > 0 && isBad(i-1) {
			line = bad(line)
		}
		fmt.Fprintln(out, line)
	}
	return err
}

// oneLine makes a message safe to print. It may quote a user's text.
func oneLine(message string) string {
	return printers.EscapeTerminal(strings.ReplaceAll(message, "\n", " "))
}

func age(t *metav1.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(time.Since(t.Time))
}

// few joins the first items of a list, so that a row stays on its line.
func few(items []string) string { return problem.Few(items, ",") }

// gatewayAddress returns that of the first. The rest are standbys.
func gatewayAddress(gateways ...v1alpha1.Gateway) string {
	switch {
	case len(gateways) == 0:
		return ""
	case gateways[0].Port == 0:
		return gateways[0].GatewayIP
	}
	return net.JoinHostPort(gateways[0].GatewayIP, strconv.Itoa(int(gateways[0].Port)))
}

// proxyAddresses is empty for a member that has no proxy.
func proxyAddresses(proxy *v1alpha1.ProxyInfo) string {
	if proxy == nil {
		return ""
	}
	return cmp.Or(few(proxy.Addresses), status.OutboundOnly)
}

// conditionCell is a condition's status and, unless that is True, its reason.
func conditionCell(conditions []metav1.Condition, conditionType string) string {
	c := meta.FindStatusCondition(conditions, conditionType)
	if c == nil {
		return string(metav1.ConditionUnknown)
	}
	return string(c.Status) + when(c.Status != metav1.ConditionTrue, " ("+c.Reason+")")
}

// printValue prints a value as JSON or as YAML, laid out as kubectl does.
func printValue[T any](out io.Writer, format string, value T) error {
	if format == "yaml" {
		text, err := yaml.Marshal(value)
		fmt.Fprintf(out, "%s", text)
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "    ")
	return encoder.Encode(value)
}

// when returns text if condition is true, and otherwise "".
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
