//go:build unix

package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// BackUp copies the leader's etcd data, in place of any earlier backup.
func (s *Set) BackUp() error {
	s.Leader.Etcd.Signal(syscall.SIGSTOP)
	defer s.Leader.Etcd.Signal(syscall.SIGCONT)
	return replace(s.backupDir(), s.Leader.DataDir())
}

// Restore takes the leader back to the backup, revisions and all.
func (s *Set) Restore(ctx context.Context) error {
	s.Leader.APIServer.Kill()
	s.Leader.Etcd.Kill()
	return errors.Join(replace(s.Leader.DataDir(), s.backupDir()), s.Leader.Etcd.Start(ctx), s.Leader.APIServer.Start(ctx))
}

func (s *Set) backupDir() string { return filepath.Join(s.temp, "backup") }

func replace(to, from string) error {
	return errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from)))
}
