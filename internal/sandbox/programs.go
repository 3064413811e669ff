package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const getAssets = "set KUBEBUILDER_ASSETS to a directory that has etcd and kube-apiserver, " +
	"or run `make assets` in Atoll's checkout"

// findPrograms locates atoll, etcd and kube-apiserver. Its error names every one that is missing.
func (s *Sandbox) findPrograms() error {
	var noAtoll, noEtcd, noAPIServer error
	if s.Atoll == "" {
		s.Atoll, noAtoll = findProgram("atoll", "", "put it beside atollctl, or on the PATH")
	}
	s.Assets = cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), s.Assets)
	s.etcd, noEtcd = findProgram("etcd", s.Assets, getAssets)
	s.apiServer, noAPIServer = findProgram("kube-apiserver", s.Assets, getAssets)
	return errors.Join(noAtoll, noEtcd, noAPIServer)
}

// findProgram returns the path of a program in dir or, with no dir, beside this executable or on the PATH.
func findProgram(name, dir, advice string) (string, error) {
	candidates := []string{filepath.Join(dir, name)}
	if dir == "" {
		self, _ := os.Executable() // Without it the PATH remains.
		candidates = []string{filepath.Join(filepath.Dir(self), name), name}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("cannot find %s: %s", candidates[len(candidates)-1], advice)
}
