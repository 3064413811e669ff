//go:build linux

// Command lab starts a few clusters of real nodes. It runs the command after --
// against them, or else waits for a signal, and then leaves nothing behind.
//
// From another shell, `lab --dir DIR power off NODE` cuts a node's power, and `power on` boots it again.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"atoll.dev/atoll/test/e2e/lab"
)

const usage = `usage: lab [FLAGS] [-- COMMAND]
   or: lab --dir DIR power on|off NODE
   or: lab --dir DIR --only-leader --images FILE save-images`

var (
	dir   = pflag.String("dir", "", "the directory for the kubeconfigs and the logs; the default is a temporary one")
	bare  = pflag.Bool("bare", false, "do not install Atoll")
	apart = pflag.Bool("apart", false, "let the members reach each other only through their gateways")
	north = pflag.Bool("north", false, "with --apart, add a third member, whose one node is its gateway")

	asFound = pflag.Bool("as-found", false,
		"give the members the same Pod CIDRs and one open TCP port each, and add north, which is behind NAT")
	balancers = pflag.Bool("load-balancers", false, "give east and west a load balancer each, as --as-found does")
	policies  = pflag.Bool("policies", false, "make the members enforce NetworkPolicy, for IPv4")
	nat       = pflag.Bool("nat", false, "with --apart, put west's gateways behind NAT")
	cni       = pflag.String("cni", string(lab.Bridge), fmt.Sprint("the members' CNI, one of ", lab.CNIs))
	paths     = pflag.String("paths", "", "the paths to install, as atollctl deploy member takes them")

	onlyLeader = pflag.Bool("only-leader", false, "start only the leader's cluster, without Atoll")
	images     = pflag.String("images", "", "take the nodes' images from this `FILE`, which save-images writes")
)

func main() {
	pflag.Usage = func() { fmt.Fprintf(os.Stderr, "%s\n\n%s", usage, pflag.CommandLine.FlagUsages()) }
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	switch words := pflag.Args(); {
	case len(words) == 0 || pflag.CommandLine.ArgsLenAtDash() == 0:
		err = run(ctx, words)
	case len(words) == 3 && words[0] == "power" && *dir != "":
		err = lab.Power(ctx, *dir, words[1], words[2])
	case len(words) == 1 && words[0] == "save-images" && *dir != "" && *images != "":
		err = lab.SaveImages(ctx, options())
	default:
		err = errors.New(usage)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func options() lab.Options {
	return lab.Options{
		Dir: *dir, Apart: *apart, North: *north, AsFound: *asFound, LoadBalancers: *balancers, Policies: *policies,
		NAT: *nat, CNI: lab.CNI(*cni), Paths: *paths, OnlyLeader: *onlyLeader, Images: *images,
	}
}

func run(ctx context.Context, command []string) (err error) {
	if *dir == "" {
		*dir, err = os.MkdirTemp("", "atoll-lab-")
		if err != nil {
			return err
		}
		defer func() {
			if err == nil {
				err = os.RemoveAll(*dir)
			}
		}()
	}
	fmt.Println("Building the images and starting the nodes in", *dir)
	l, err := lab.Up(ctx, options())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Down()) }()
	if !*bare && !*onlyLeader {
		fmt.Println("Installing Atoll")
		if err := l.Install(ctx); err != nil {
			return err
		}
	}
	if len(command) == 0 {
		fmt.Printf("lab ready. In another shell:\n  export KUBECONFIG=%s\n", l.Kubeconfig())
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "KUBECONFIG="+l.Kubeconfig())
	return cmd.Run()
}
