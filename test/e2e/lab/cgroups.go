//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroupParents returns this process's cgroup in each v1 hierarchy. With v2 it is
// the root, the only cgroup that can have both processes and children with controllers.
func cgroupParents() (parents []string) {
	if _, err := os.Stat(cgroupRoot + "/cgroup.controllers"); err == nil {
		return []string{cgroupRoot}
	}
	own, _ := os.ReadFile("/proc/self/cgroup") // Without it there is no parent, and kubelet says so.
	for line := range strings.Lines(string(own)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); fields[1] != "" {
			parents = append(parents, filepath.Join(cgroupRoot, strings.TrimPrefix(fields[1], "name="), fields[2]))
		}
	}
	return parents
}

func cgroupName(node string) string { return fmt.Sprintf("atoll-lab-%d-%s", os.Getpid(), node) }

func joinCgroups(node string, pid int) error {
	for _, parent := range cgroupParents() {
		if err := joinCgroup(parent, cgroupName(node), pid); err != nil {
			return fmt.Errorf("cannot make the cgroup of %s: %w", node, err)
		}
	}
	return nil
}

// joinCgroup makes a cgroup, and moves a process into it.
func joinCgroup(parent, name string, pid int) error {
	dir := filepath.Join(parent, name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	// A new v1 cpuset is empty, and takes no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		inherited, err := os.ReadFile(filepath.Join(parent, file))
		if err != nil {
			continue // This hierarchy has no cpuset.
		}
		if err := os.WriteFile(filepath.Join(dir, file), inherited, 0); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0)
}

// removeCgroups removes a node's cgroups, children first.
func removeCgroups(name string) error {
	var dirs []string
	for _, parent := range cgroupParents() {
		_ = filepath.WalkDir(filepath.Join(parent, name), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	for _, dir := range slices.Backward(dirs) {
		if err := removeCgroup(dir); err != nil {
			return err
		}
	}
	return nil
}

// removeCgroup tries for a while: a cgroup is busy for a moment after its last process has gone.
func removeCgroup(dir string) (last error) {
	_ = wait.PollUntilContextTimeout(context.Background(), 20*time.Millisecond, 10*time.Second, true,
		func(context.Context) (bool, error) {
			last = os.Remove(dir)
			return last == nil, nil
		})
	return last
}

// sweepCgroups removes the empty cgroups of labs that were killed.
func sweepCgroups() {
	for _, parent := range cgroupParents() {
		stale, _ := filepath.Glob(filepath.Join(parent, "atoll-lab-*"))
		for _, dir := range stale {
			var pid int
			_, err := fmt.Sscanf(filepath.Base(dir), "atoll-lab-%d-", &pid)
			if err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
				_ = removeCgroups(filepath.Base(dir))
			}
		}
	}
}
