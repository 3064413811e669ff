package sandbox

import (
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
	var noAtoll error
	if s.Atoll == "" {
		s.Atoll, noAtoll = findProgram("atoll", "", "put it beside atollctl, or on the PATH")
	}
	for index := range 1 + len(s.Members) + len(s.Outsiders) {
		dir := AssetsOf(index, s.Assets)
		etcd, noEtcd := findProgram("etcd", dir, getAssets)
		apiServer, noAPIServer := findProgram("kube-apiserver", dir, getAssets)
		if noEtcd != nil || noAPIServer != nil {
			return errors.Join(noAtoll, noEtcd, noAPIServer)
		}
		s.planes = append(s.planes, plane{etcd: etcd, apiServer: apiServer})
	}
	return noAtoll
}

// plane has the paths of the programs of one cluster's control plane.
type plane struct{ etcd, apiServer string }

// AssetsOf returns the directory of those programs for the cluster with some Index.
// KUBEBUILDER_ASSETS may list several, as PATH does. The clusters then take them in turn, so a set can mix versions.
func AssetsOf(index int, otherwise string) string {
	if dirs := filepath.SplitList(os.Getenv("KUBEBUILDER_ASSETS")); len(dirs) > 0 {
		return dirs[index%len(dirs)]
	}
	return otherwise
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
