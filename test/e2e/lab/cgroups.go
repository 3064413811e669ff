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
		dir := filepath.Join(parent, cgroupName(node))
		err := os.Mkdir(dir, 0o755)
		// A new v1 cpuset is empty, and takes no process.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if inherited, absent := os.ReadFile(filepath.Join(parent, file)); absent == nil {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), inherited, 0))
			}
		}
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0)); err != nil {
			return fmt.Errorf("cannot make the cgroup of %s: %w", node, err)
		}
	}
	return nil
}

// removeCgroups removes a node's cgroups, children first. One is busy for a moment after its last process has gone.
func removeCgroups(name string) (err error) {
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
		if wait.PollUntilContextTimeout(context.Background(), 20*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
			err = os.Remove(dir)
			return err == nil, nil
		}) != nil {
			return err
		}
	}
	return nil
}

// sweepCgroups removes the empty cgroups of labs that were killed.
func sweepCgroups() {
	for _, parent := range cgroupParents() {
		stale, _ := filepath.Glob(filepath.Join(parent, "atoll-lab-*"))
		for _, dir := range stale {
			var pid int
			if _, err := fmt.Sscanf(filepath.Base(dir), "atoll-lab-%d-", &pid); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
				_ = removeCgroups(filepath.Base(dir))
			}
		}
	}
}
