//go:build compat

package surface

import (
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
)

// ctl is a small program, whose one command is drain.
type ctl struct {
	alias, shorthand string
	timeout          time.Duration
	formats          []string
	// more changes the commands once they are made.
	more func(root, drain *cobra.Command)
}

func releasedCtl() ctl {
	return ctl{alias: "empty", shorthand: "t", timeout: time.Minute, formats: []string{"json", "yaml"}}
}

func (c ctl) run(args ...string) (string, error) {
	root := &cobra.Command{Use: "ctl"}
	root.PersistentFlags().String("context", "", "the cluster")
	drain := &cobra.Command{Use: "drain", Aliases: []string{c.alias}, Run: func(*cobra.Command, []string) {}}
	drain.Flags().DurationP("timeout", c.shorthand, c.timeout, "how long to wait")
	drain.Flags().Bool("force", false, "do not ask")
	drain.Flags().String("output", "", "the format")
	formats := cobra.FixedCompletions(c.formats, cobra.ShellCompDirectiveNoFileComp)
	Expect(drain.RegisterFlagCompletionFunc("output", formats)).To(Succeed())
	root.AddCommand(drain, &cobra.Command{Use: "status", Run: drain.Run})
	if c.more != nil {
		c.more(root, drain)
	}
	var printed strings.Builder
	root.SetArgs(args)
	root.SetOut(&printed)
	root.SetErr(io.Discard)
	err := root.Execute()
	return printed.String(), err
}

var _ = Describe("Commands", func() {
	compare := func(later ctl) []Break {
		return Compare(must(Commands("ctl", releasedCtl().run)), must(Commands("ctl", later.run)))
	}

	DescribeTable("whose settings change",
		func(change func(*ctl), wanted string) {
			later := releasedCtl()
			change(&later)
			expectBreak(compare(later), wanted)
		},
		Entry("an alias", func(c *ctl) { c.alias = "other" }, "`ctl drain` has lost the name empty"),
		Entry("a shorthand", func(c *ctl) { c.shorthand = "" }, "`ctl drain --timeout` has lost the shorthand -t"),
		Entry("a default", func(c *ctl) { c.timeout = time.Hour }, "`ctl drain --timeout` has lost the default 1m0s"),
		Entry("a lost format", func(c *ctl) { c.formats = c.formats[:1] },
			"`ctl drain --output` has lost the value yaml"),
		Entry("a new format", func(c *ctl) { c.formats = append(c.formats, "wide") }, none),
	)

	DescribeTable("whose flags change",
		func(change func(root, drain *cobra.Command), wanted string) {
			later := releasedCtl()
			later.more = change
			expectBreak(compare(later), wanted)
		},
		Entry("a lost command, and not each of its flags",
			func(root, drain *cobra.Command) { root.RemoveCommand(drain) }, "`ctl drain` is gone"),
		Entry("a lost flag",
			func(_, drain *cobra.Command) { drain.Flag("force").Hidden = true }, "`ctl drain --force` is gone"),
		Entry("a lost global flag, and not once for each command",
			func(root, _ *cobra.Command) { root.Flag("context").Hidden = true }, "`ctl --context` is gone"),
		Entry("a type",
			func(_, drain *cobra.Command) {
				drain.Flag("timeout").Value = drain.Flag("output").Value
				drain.Flag("timeout").DefValue = ""
				drain.Flag("timeout").Usage += " (default 1m0s)"
			}, "`ctl drain --timeout` has lost the type duration"),
		Entry("a default where there was none",
			func(_, drain *cobra.Command) { drain.Flag("force").DefValue = "true" },
			"`ctl drain --force` has lost its empty default"),
		Entry("a flag that becomes required",
			func(_, drain *cobra.Command) { Expect(drain.MarkFlagRequired("force")).To(Succeed()) },
			"`ctl drain` newly requires --force"),
		Entry("a new flag that is required",
			func(_, drain *cobra.Command) {
				drain.Flags().String("why", "", "the reason")
				Expect(drain.MarkFlagRequired("why")).To(Succeed())
			}, "`ctl drain` newly requires --why"),
		Entry("a new flag", func(_, drain *cobra.Command) { drain.Flags().String("why", "", "the reason") }, none),
		Entry("another usage", func(_, drain *cobra.Command) { drain.Flag("force").Usage = "just do it" }, none),
	)

	It("that print JSON are known", func() {
		Expect(must(Commands("ctl", releasedCtl().run)).PrintingJSON()).To(ConsistOf("ctl drain"))
	})
})
