package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/registrar"
)

func (c *cli) register() *cobra.Command {
	var config registrar.Config
	record := &rpc.Record{}
	cmd := &cobra.Command{
		Use: "register NAME [-- COMMAND...]", Short: "Keep a leased endpoint alive until interrupted, or while a command runs",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return takes("the record's name")(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&record.Service, "service", "", "the Service that it is a backend of")
	flags.StringSliceVar(&record.Addresses, "address", nil, "its IP addresses")
	ports := flags.StringSlice("port", nil, "its ports, such as 8080, http=8080 or dns=53/UDP; the default is the Service's target ports")
	ttl := flags.Duration("ttl", 30*time.Second, "how long it outlives its last renewal, from 2s to 1h")
	flags.StringSliceVar(&config.Servers, "server", nil, "the registry's addresses")
	flags.StringVar(&config.TLS.CAFile, "certificate-authority", "", "the file of the registry's CA; the default is the system's roots")
	flags.StringVar(&config.TLS.ServerName, "tls-server-name", "", "the name to expect in its certificate, if not the one in --server")
	flags.StringVar(&config.TokenFile, "token-file", "", "the file of a Kubernetes token; it is read again for each renewal")
	require(cmd, "service", "address", "server", "token-file")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		record.Namespace, record.Name = cmp.Or(*c.flags.Namespace, metav1.NamespaceDefault), args[0]
		if record.Ports, err = parsePorts(*ports); err != nil {
			return err
		}
		if *ttl < 2*time.Second || *ttl > time.Hour {
			return errors.New("--ttl must be from 2s to 1h")
		}
		for i, server := range config.Servers {
			if config.Servers[i] = "https://" + strings.TrimPrefix(strings.TrimSpace(server), "https://"); strings.Count(config.Servers[i], "://") > 1 {
				return fmt.Errorf("--server is %q: the registry speaks only https", server)
			}
		}
		r, err := registrar.New(config)
		if err != nil {
			return err
		}
		return c.keep(cmd.Context(), r, record, *ttl, args[1:])
	}
	return cmd
}

func (c *cli) keep(ctx context.Context, r *registrar.Registrar, record *rpc.Record, ttl time.Duration, command []string) error {
	keeping, stop := context.WithCancel(ctx)
	defer stop()
	// An interrupt removes the record first, and only then ends the command.
	running, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	var child errgroup.Group
	var last *string
	err := r.Keep(keeping, record, ttl, func(stored *rpc.Record, err error) {
		state, line := stored.GetUid(), fmt.Sprintf("Registered %s/%s, and renewing it.", record.GetNamespace(), record.GetName())
		if err != nil {
			line = fmt.Sprintf("Cannot register, and will keep trying: %v", err)
		}
		if last == nil || *last != state {
			fmt.Fprintln(c.ErrOut, line)
		}
		// A refusal starts nothing, but a registry that is down does not hold the command up.
		if last == nil && len(command) > 0 {
			child.Go(func() error {
				defer stop()
				return c.runChild(running, command)
			})
		}
		last = &state
	})
	if end(); err != nil {
		err = errors.New(err.Error()) // It is the registry that cannot be reached, not an API server.
	}
	// systemd signals the command too, which is then no failure.
	if failed := child.Wait(); ctx.Err() == nil {
		return errors.Join(err, failed)
	}
	return err
}

func (c *cli) runChild(ctx context.Context, command []string) error {
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = c.In, c.Out, c.ErrOut
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, time.Minute
	if err := child.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	return nil
}

func parsePorts(texts []string) (ports []*rpc.Port, _ error) {
	for _, text := range texts {
		name, rest, named := strings.Cut(text, "=")
		if !named {
			name, rest = "", text
		}
		digits, protocol, _ := strings.Cut(rest, "/")
		number, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 16)
		if err != nil {
			return nil, fmt.Errorf("--port is %.64q: write it as 8080, http=8080 or dns=53/UDP", text)
		}
		ports = append(ports, &rpc.Port{Name: name, Port: int32(number), Protocol: protocol})
	}
	return ports, nil
}
