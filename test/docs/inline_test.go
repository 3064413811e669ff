package docs

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"atoll.dev/atoll/internal/ctl"
)

var quoted = regexp.MustCompile("`([^`]+)`")

// help returns what Cobra says of a command. It runs none.
func help(command []string) string {
	GinkgoHelper()
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	Expect(ctl.Run(context.Background(), slices.Concat([]string{"atollctl", "help"}, command), streams)).To(BeZero())
	return out.String()
}

func subcommands(command []string) (names []string) {
	_, rest, _ := strings.Cut(help(command), "\nAvailable Commands:\n")
	list, _, _ := strings.Cut(rest, "\n\n")
	for line := range strings.Lines(list) {
		names = append(names, strings.Fields(line)[0])
	}
	return names
}

// findFlag looks for a flag's line in a command's help. There, a flag that takes a value is followed by its type.
func findFlag(command []string, flag string) (found, takesValue bool) {
	line := regexp.MustCompile(`(?m)^ +(?:-\w, )?` + regexp.QuoteMeta(flag) + `(?:, --\S+)?( \S+)?  `)
	match := line.FindStringSubmatch(help(command))
	return match != nil, match != nil && match[1] != ""
}

// hasFlag takes a group, as in `deploy --dry-run`, to mean each of its commands.
func hasFlag(command []string, flag string) bool {
	found, _ := findFlag(command, flag)
	lacksIt := func(name string) bool { return !hasFlag(slices.Concat(command, []string{name}), flag) }
	names := subcommands(command)
	return found || len(names) > 0 && !slices.ContainsFunc(names, lacksIt)
}

// lookUp fails if atollctl lacks a command or a flag that these arguments name.
func lookUp(args []string) error {
	var command, flags []string
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if strings.HasPrefix(args[i], "-") {
			flag, _, hasValue := strings.Cut(args[i], "=")
			flags = append(flags, flag)
			if _, takesValue := findFlag(command, flag); takesValue && !hasValue {
				i++
			}
		} else if choices := subcommands(command); len(choices) > 0 {
			if !slices.Contains(choices, args[i]) {
				return fmt.Errorf("there is no command %s", args[i])
			}
			command = append(command, args[i])
		}
	}
	for _, flag := range flags {
		if !hasFlag(command, flag) {
			return fmt.Errorf("there is no flag %s", flag)
		}
	}
	return nil
}

// quotedCommands returns the arguments of each atollctl command in a page's text.
func quotedCommands(page string) (commands [][]string) {
	topLevel := subcommands(nil)
	for _, match := range quoted.FindAllStringSubmatch(fenced.ReplaceAllString(read(page), ""), -1) {
		words := strings.Fields(match[1])
		switch {
		case len(words) == 0:
		case words[0] == "atollctl" || words[0] == "bin/atollctl":
			commands = append(commands, words[1:])
		case page == "docs/antrea.md": // A command without its program may be antctl's there.
		case slices.Contains(topLevel, words[0]) && strings.Contains(match[1], " -"): // Such as `init --tunnel-mtu`.
			commands = append(commands, words)
		}
	}
	return commands
}

var _ = Describe("A command that the text quotes", func() {
	It("exists, and has the flags that it is given", func() {
		var wrong []string
		count := 0
		for _, page := range pages() {
			for _, args := range quotedCommands(page) {
				count++
				if err := lookUp(args); err != nil {
					wrong = append(wrong, fmt.Sprintf("%s: %s: %v", page, strings.Join(args, " "), err))
				}
			}
		}
		Expect(count).NotTo(BeZero())
		Expect(wrong).To(BeEmpty())
	})

	DescribeTable("is looked up",
		func(args, problem string) { Expect(lookUp(strings.Fields(args))).To(MatchError(HaveSuffix(problem))) },
		Entry("at the top", "--context east stats", "no command stats"),
		Entry("within a group", "get -n shop servces", "no command servces"),
		Entry("with whole flags", "init --tunnel", "no flag --tunnel"),
		Entry("with its own flags alone", "drain east --image=x", "no flag --image"),
	)
})
