package harness

import (
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"atoll.dev/atoll/internal/sandbox"
)

// Minor returns the minor version of Kubernetes that the cluster with some Index runs, also before it has started.
func Minor(index int) (uint, error) {
	dir := sandbox.AssetsOf(index, filepath.Join("..", "..", "bin"))
	printed, err := exec.Command(filepath.Join(dir, "kube-apiserver"), "--version").Output()
	if err != nil {
		return 0, err
	}
	parsed, err := version.ParseGeneric(strings.TrimSpace(strings.TrimPrefix(string(printed), "Kubernetes")))
	if err != nil {
		return 0, err
	}
	return parsed.Minor(), nil
}
