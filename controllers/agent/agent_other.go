//go:build !linux

package agent

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

var errNotLinux = errors.New("the agent runs on Linux only")

// Run fails.
func Run(context.Context, *rest.Config, manager.Options, Options) error { return errNotLinux }

// Cleanup fails.
func Cleanup(string) ([]string, error) { return nil, errNotLinux }
