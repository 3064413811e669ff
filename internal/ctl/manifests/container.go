package manifests

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// adaptContainer adds to the shipped container what the installed one has beyond it, and then what was given.
func (o Options) adaptContainer(c *corev1.Container) {
	c.Image = cmp.Or(o.Image, c.Image)
	installed := ptr.Deref(o.Installed, corev1.Container{})

	shipped := flagsIn(c.Args)
	for _, flag := range flagsIn(installed.Args) {
		if !slices.ContainsFunc(shipped, flag.sameName) {
			c.Args = append(c.Args, flag...)
		}
	}
	for _, given := range flagsIn(o.Args) {
		c.Args = slices.Concat(slices.DeleteFunc(flagsIn(c.Args), given.sameName)...)
		if !strings.HasSuffix(given[0], "=") {
			c.Args = append(c.Args, given...)
		}
	}

	for _, variable := range installed.Env {
		if !slices.ContainsFunc(c.Env, named(variable.Name)) {
			c.Env = append(c.Env, variable)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Env)) {
		c.Env = slices.DeleteFunc(c.Env, named(name))
		if o.Env[name] != "" {
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: o.Env[name]})
		}
	}
}

func named(name string) func(corev1.EnvVar) bool {
	return func(variable corev1.EnvVar) bool { return variable.Name == name }
}

// flag is one argument, with the value that follows it if that stands apart.
type flag []string

func flagsIn(args []string) (flags []flag) {
	for _, arg := range args {
		if last := len(flags) - 1; last >= 0 && !strings.HasPrefix(arg, "-") {
			flags[last] = append(flags[last], arg)
		} else {
			flags = append(flags, flag{arg})
		}
	}
	return flags
}

func (f flag) sameName(other flag) bool {
	name, _, _ := strings.Cut(f[0], "=")
	otherName, _, _ := strings.Cut(other[0], "=")
	return name == otherName
}
