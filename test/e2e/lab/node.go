//go:build linux

package lab

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"text/template"
	"time"
)

//go:embed templates
var files embed.FS

var templates = template.Must(template.ParseFS(files, "templates/*"))

func render[T any](data T, name string) ([]byte, error) {
	var text bytes.Buffer
	err := templates.ExecuteTemplate(&text, name, data)
	return text.Bytes(), err
}

// Node is one machine: a tree of processes with namespaces and a cgroup of its own.
type Node struct {
	Cluster *Cluster
	Name    string
	// Index counts a cluster's nodes from 1.
	Index int

	// switching is held while the node is turned on or off.
	switching sync.Mutex
	// init is the node's first process, while it is on. It lives as long as power is open.
	init  *exec.Cmd
	power io.WriteCloser
}

// ControlPlane tells whether the node runs etcd and the API server.
func (n *Node) ControlPlane() bool { return n.Index == 1 }

// GatewayCandidate tells whether Install lets the node be its member's gateway. Workers may, so that a gateway can
// die without the control plane. Where the lab is apart, so may a member's only node.
func (n *Node) GatewayCandidate() bool {
	if n.ControlPlane() {
		return n.Cluster.Lab.Apart && len(n.Cluster.Nodes) == 1
	}
	return true
}

// IP returns the node's IPv4 address.
func (n *Node) IP() string { return fmt.Sprintf("172.30.%d.%d", n.Cluster.Index, 10+n.Index) }

// IP6 is IP for IPv6.
func (n *Node) IP6() string { return fmt.Sprintf("fd00:30:%d::%d", n.Cluster.Index, 10+n.Index) }

// Dir returns the directory that holds the node's configuration, disk and logs.
func (n *Node) Dir() string { return filepath.Join(n.Cluster.Lab.Dir, n.Name) }

func (n *Node) path(name ...string) string {
	return filepath.Join(append([]string{n.Dir()}, name...)...)
}

// configFiles are the paths under a node's etc that have a template.
var configFiles = []string{
	"init.sh", "services.sh", "containerd.toml", "kubelet.yaml", "kube-proxy.yaml", "kubeconfig.yaml",
	"cni/10-lab.conflist", "flannel.json",
}

// configure writes the node's directories and configuration.
func (n *Node) configure() error {
	if err := errors.Join(
		os.MkdirAll(n.path("etc", "cni"), 0o700),
		os.MkdirAll(n.path("lib"), 0o755),
		os.MkdirAll(n.path("log"), 0o755),
	); err != nil {
		return err
	}
	contents := map[string]string{
		"tls.crt":      n.Cluster.Certificate,
		"tls.key":      n.Cluster.Key,
		"accounts.key": n.Cluster.AccountKey,
		"tokens.csv":   n.Cluster.Token + ",admin,admin,system:masters\n",
	}
	for _, name := range configFiles {
		content, err := render(n, filepath.Base(name))
		if err != nil {
			return err
		}
		contents[name] = string(content)
	}
	for name, content := range contents {
		if err := os.WriteFile(n.path("etc", name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// PowerOn boots the node, with the disk that it had. It does not wait for Kubernetes.
func (n *Node) PowerOn() (err error) {
	n.switching.Lock()
	defer n.switching.Unlock()
	if n.init != nil {
		return nil
	}
	if err := n.configure(); err != nil {
		return err
	}
	console, err := os.OpenFile(n.path("log", "console.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer console.Close()
	// It waits for its veth and its cgroup, which then becomes the root that its kubelet sees.
	cmd := exec.Command("bash", "-c", `read && exec unshare --cgroup bash "$0"`, n.path("etc", "init.sh"))
	cmd.Stdout, cmd.Stderr = console, console
	cmd.Env = n.environment()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true,
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	n.power, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot make the namespaces of %s: %w", n.Name, err)
	}
	n.init = cmd
	if err := joinCgroups(n.Name, cmd.Process.Pid); err != nil {
		return err
	}
	if _, err := n.Cluster.Lab.fabric.run(context.Background(), fmt.Sprintf(
		"ip link add %s up master %s type veth peer name eth0 address 02:00:00:00:%02x:%02x netns %d",
		n.Name, n.Cluster.Name, n.Cluster.Index, n.Index, cmd.Process.Pid)); err != nil {
		return err
	}
	_, err = fmt.Fprintln(n.power)
	return err
}

// PowerOff ends the node at once. Its veth goes first, so no peer sees a connection close.
func (n *Node) PowerOff() error {
	n.switching.Lock()
	defer n.switching.Unlock()
	if n.init == nil {
		return nil
	}
	_, unplugErr := n.Cluster.Lab.fabric.run(context.Background(), "ip link delete "+n.Name)
	_ = n.init.Process.Kill() // It may have ended already.
	_ = n.init.Wait()
	n.init = nil
	return errors.Join(unplugErr, removeCgroups(cgroupName(n.Name)))
}

// Command returns a command that runs a script on the node, as its root user.
func (n *Node) Command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", "--target", strconv.Itoa(n.init.Process.Pid),
		"--mount", "--net", "--pid", "--uts", "bash", "-euc", script)
	cmd.Env = n.environment()
	cmd.WaitDelay = time.Second
	return cmd
}

// Run runs a script on the node, and returns all that it printed, or an error that has it.
func (n *Node) Run(ctx context.Context, script string) (string, error) {
	return output(n.Command(ctx, script))
}

func (n *Node) environment() []string {
	return []string{
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin:" + n.Cluster.Lab.Bin(),
		"HOME=/run",
		"IMAGES=" + n.Cluster.Lab.Images,
		"FLANNEL=" + n.Cluster.Lab.work("flannel"),
		"NETPOL=" + n.Cluster.Lab.work("netpol"),
	}
}
