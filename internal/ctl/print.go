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

// printTable aligns rows under their headers. A header that ends in + shows only when wide.
func printTable(out io.Writer, wide bool, headers []string, rows [][]string) error {
	table := metav1.Table{Rows: make([]metav1.TableRow, len(rows))}
	for _, header := range headers {
		name, extra := strings.CutSuffix(header, "+")
		column := metav1.TableColumnDefinition{Name: name}
		if extra {
			column.Priority = 1
		}
		table.ColumnDefinitions = append(table.ColumnDefinitions, column)
	}
	for i, row := range rows {
		for _, cell := range row {
			table.Rows[i].Cells = append(table.Rows[i].Cells, cmp.Or(cell, "<none>"))
		}
	}
	return printers.NewTablePrinter(printers.PrintOptions{Wide: wide}).PrintObj(&table, out)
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

func gatewayAddresses(gateways ...v1alpha1.Gateway) string {
	var addresses []string
	for _, g := range gateways {
		if g.Port == 0 {
			addresses = append(addresses, g.GatewayIP)
		} else {
			addresses = append(addresses, net.JoinHostPort(g.GatewayIP, strconv.Itoa(int(g.Port))))
		}
	}
	return few(addresses)
}

// conditionCell is a condition's status and, unless that is True, its reason.
func conditionCell(conditions []metav1.Condition, conditionType string) string {
	c := meta.FindStatusCondition(conditions, conditionType)
	if c == nil {
		return string(metav1.ConditionUnknown)
	}
	if c.Status == metav1.ConditionTrue {
		return string(c.Status)
	}
	return fmt.Sprintf("%s (%s)", c.Status, c.Reason)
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
