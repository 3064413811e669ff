//go:build unix

package harness

import (
	"context"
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
	if err := replace(s.Leader.DataDir(), s.backupDir()); err != nil {
		return err
	}
	if err := s.Leader.Etcd.Start(ctx); err != nil {
		return err
	}
	return s.Leader.APIServer.Start(ctx)
}

func (s *Set) backupDir() string { return filepath.Join(s.temp, "backup") }

func replace(to, from string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.CopyFS(to, os.DirFS(from))
}
