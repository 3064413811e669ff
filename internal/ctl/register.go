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
	"k8s.io/client-go/rest"

	rpc "atoll.dev/atoll/apis/registry/v1alpha1"
	"atoll.dev/atoll/registrar"
)

type registerOptions struct {
	*cli
	registry  registrar.Config
	apiServer rest.Config
	record    rpc.Record
	ports     []string
	ttl       time.Duration
}

func (c *cli) register() *cobra.Command {
	o := &registerOptions{cli: c}
	cmd := &cobra.Command{
		Use:   "register NAME [-- COMMAND...]",
		Short: "Keep a leased endpoint alive until interrupted, or while a command runs",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return takes("the record's name")(cmd, args)
		},
		RunE: o.run,
	}
	cmd.Flags().StringVar(&o.record.Service, "service", "", "the Service that it is a backend of")
	cmd.Flags().StringSliceVar(&o.record.Addresses, "address", nil, "its IP addresses")
	cmd.Flags().StringSliceVar(&o.ports, "port", nil,
		"its ports, such as 8080, http=8080 or dns=53/UDP; the default is the Service's target ports")
	cmd.Flags().DurationVar(&o.ttl, "ttl", 30*time.Second, "how long it outlives its last renewal, from 2s to 1h")
	cmd.Flags().StringSliceVar(&o.registry.Servers, "server", nil, "the registry's addresses")
	cmd.Flags().StringVar(&o.registry.TLS.CAFile, "certificate-authority", "",
		"the file of the registry's CA; the default is the system's roots")
	cmd.Flags().StringVar(&o.registry.TLS.ServerName, "tls-server-name", "",
		"the name to expect in its certificate, if not the one in --server")
	cmd.Flags().StringVar(&o.registry.TokenFile, "token-file", "",
		"the file of a Kubernetes token; it is read again for each renewal")
	cmd.Flags().StringVar(&o.apiServer.Host, "api-server", "",
		"the URL of the cluster's API server; the token is renewed there, and the registry never sees it")
	cmd.Flags().StringVar(&o.apiServer.CAFile, "api-server-ca", "",
		"the file of the API server's CA; the default is the system's roots")
	requireFlags(cmd, "service", "address", "server", "token-file")
	return cmd
}

func (o *registerOptions) run(cmd *cobra.Command, args []string) (err error) {
	o.record.Namespace, o.record.Name = cmp.Or(*o.flags.Namespace, metav1.NamespaceDefault), args[0]
	o.record.Ports, err = parsePorts(o.ports)
	if err != nil {
		return err
	}
	if o.ttl < 2*time.Second || o.ttl > time.Hour {
		return errors.New("--ttl must be from 2s to 1h")
	}
	for i, server := range o.registry.Servers {
		address := strings.TrimPrefix(strings.TrimSpace(server), "https://")
		if strings.Contains(address, "://") {
			return fmt.Errorf("--server is %q: the registry speaks only https", server)
		}
		o.registry.Servers[i] = "https://" + address
	}
	if host := strings.TrimSpace(o.apiServer.Host); host != "" {
		if !strings.HasPrefix(host, "https://") {
			return fmt.Errorf("--api-server is %.200q: give a URL such as https://east.example.com:6443", host)
		}
		o.apiServer.Host, o.registry.APIServer = host, &o.apiServer
	}
	o.registry.OnWarnings = o.printWarnings
	r, err := registrar.New(o.registry)
	if err != nil {
		return err
	}
	return o.keepAlive(cmd.Context(), r, args[1:])
}

func (o *registerOptions) printWarnings(record *rpc.Record, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(o.ErrOut, "Warning: %s is not added to its Service: %s.\n", record.GetName(), warning)
	}
	if len(warnings) == 0 {
		fmt.Fprintf(o.ErrOut, "The Service %s now takes %s.\n", record.GetService(), record.GetName())
	}
}

// keepAlive renews the record until ctx ends or the command, if there is one, exits.
func (o *registerOptions) keepAlive(ctx context.Context, r *registrar.Registrar, command []string) error {
	renewCtx, stopRenewing := context.WithCancel(ctx)
	defer stopRenewing()
	// An interrupt removes the record first, and only then ends the command.
	childCtx, stopChild := context.WithCancel(context.WithoutCancel(ctx))
	var (
		child errgroup.Group
		// lastUID is nil before the first attempt, and empty after one that failed.
		lastUID *string
	)
	err := r.Keep(renewCtx, &o.record, o.ttl, func(stored *rpc.Record, err error) {
		changed := lastUID == nil || *lastUID != stored.GetUid()
		if changed && err != nil {
			fmt.Fprintf(o.ErrOut, "Cannot register, and will keep trying: %v\n", err)
		} else if changed {
			fmt.Fprintf(o.ErrOut, "Registered %s/%s, and renewing it.\n", o.record.GetNamespace(), o.record.GetName())
		}
		// A refusal starts nothing, but a registry that is down does not delay the command.
		if lastUID == nil && len(command) > 0 {
			child.Go(func() error {
				defer stopRenewing()
				return o.runChild(childCtx, command)
			})
		}
		lastUID = new(stored.GetUid())
	})
	stopChild()
	if err != nil {
		err = errors.New(err.Error()) // Otherwise explain would blame an API server for the registry's URL error.
	}
	// systemd signals the command too, which is then no failure.
	if childErr := child.Wait(); ctx.Err() == nil {
		return errors.Join(err, childErr)
	}
	return err
}

func (c *cli) runChild(ctx context.Context, command []string) error {
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = c.In, c.Out, c.ErrOut
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = time.Minute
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
