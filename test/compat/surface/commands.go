//go:build compat

package surface

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Program runs a Cobra program, and returns its standard output.
type Program func(args ...string) (string, error)

var (
	// The groups are the shorthand, the name, the type and the usage.
	flagLine    = regexp.MustCompile(`^\s+(?:(-\w), )?(--[\w-]+)(?: (\S+))?\s{2,}(.*)$`)
	flagDefault = regexp.MustCompile(`\(default (.*)\)$`)
)

// Commands returns the commands and flags that a program's help shows: "atollctl drain", "atollctl drain --wait".
func Commands(name string, run Program) (Surface, error) {
	s := Surface{}
	return s, s.addCommand(run, []string{name})
}

func (s Surface) addCommand(run Program, words []string) error {
	name, parent := strings.Join(words, " "), strings.Join(words[:len(words)-1], " ")
	help, err := run(slices.Concat(words[1:], []string{"--help"})...)
	if err != nil {
		return fmt.Errorf("asking %s for help: %w", name, err)
	}
	command := s.add(name, parent)
	for _, line := range paragraph(help, "Aliases:") {
		for alias := range strings.SplitSeq(line, ",") {
			command.offer("the name %s", strings.TrimSpace(alias))
		}
	}
	s.addFlags(name, parent, help)
	if err := s.addCompletions(run, words); err != nil {
		return fmt.Errorf("asking %s for completions: %w", name, err)
	}

	for _, line := range paragraph(help, "Available Commands:") {
		word := strings.Fields(line)[0]
		if word == "help" || word == "completion" { // These are Cobra's own.
			s.add(name+" "+word, name)
			continue
		}
		if err := s.addCommand(run, slices.Concat(words, []string{word})); err != nil {
			return err
		}
	}
	return nil
}

// paragraph returns the lines between a title and the next empty line.
func paragraph(help, title string) []string {
	_, rest, _ := strings.Cut(help, "\n"+title+"\n")
	text, _, _ := strings.Cut(rest, "\n\n")
	return slices.Collect(strings.Lines(text))
}

func (s Surface) addFlags(command, parent, help string) {
	for _, line := range slices.Concat(paragraph(help, "Flags:"), paragraph(help, "Global Flags:")) {
		match := flagLine.FindStringSubmatch(strings.TrimRight(line, "\n"))
		if match == nil { // A usage may go on for several lines.
			continue
		}
		shorthand, name, kind, usage := match[1], match[2], match[3], match[4]
		flag := s.add(command+" "+name, command)
		if shorthand != "" {
			flag.offer("the shorthand %s", shorthand)
		}
		flag.offer("the type %s", cmp.Or(kind, "bool"))
		if value := flagDefault.FindStringSubmatch(usage); value != nil {
			flag.offer("the default %s", value[1])
		} else {
			flag.offer("its empty default")
		}
		if slices.Contains(paragraph(help, "Global Flags:"), line) {
			flag.inherited = parent + " " + name
		}
	}
}

// addCompletions learns what help does not show. It completes only flags: completing an argument would ask a cluster.
func (s Surface) addCompletions(run Program, words []string) error {
	command := strings.Join(words, " ")
	// Cobra offers only the required flags if there are any, and else all.
	flags, err := complete(run, words, "-")
	if err != nil {
		return err
	}
	for _, name := range flags {
		if strings.HasPrefix(name, "--") && !slices.Contains(flags, "--help") {
			s[command].demand("requires %s", name)
		}
	}
	if output := s[command+" --output"]; output != nil {
		output.Values, err = complete(run, words, "--output", "")
	}
	return err
}

func complete(run Program, words []string, typed ...string) ([]string, error) {
	output, err := run(slices.Concat([]string{"__complete"}, words[1:], typed)...)
	var choices []string
	for line := range strings.Lines(output) {
		choice, _, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if !strings.HasPrefix(choice, ":") { // That line is for the shell.
			choices = append(choices, choice)
		}
	}
	return choices, err
}

// PrintingJSON returns the commands that take -o json, in order.
func (s Surface) PrintingJSON() []string {
	var commands []string
	for name, item := range s {
		if command, ok := strings.CutSuffix(name, " --output"); ok && slices.Contains(item.Values, "json") {
			commands = append(commands, command)
		}
	}
	slices.Sort(commands)
	return commands
}
