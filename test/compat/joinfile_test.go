//go:build compat

package compat

import (
	"maps"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"atoll.dev/atoll/apis/v1alpha1"
)

// writeJoinFile has the release admit one more member, and returns the path of its file.
func (s *set) writeJoinFile() string {
	GinkgoHelper()
	path := filepath.Join(s.dir, "north.join.yaml")
	s.ctl(s.release, "leader", "create", "membertoken", "north", "--output-file", path)
	return path
}

// expectToJoin has the cluster west leave, and join again with the release's file and the working tree's atollctl.
// That spares a fourth API server. No changelog entry excuses a failure here.
func (s *set) expectToJoin(path string) {
	GinkgoHelper()
	var file map[string]string
	Expect(yaml.Unmarshal(must(os.ReadFile(path)), &file)).To(Succeed())
	s.ctl(tree, "west", "leave")

	By("refusing the file once it has expired")
	expired := maps.Clone(file)
	expired["expiresAt"] = "2020-01-02T15:04:05Z"
	Expect(os.WriteFile(path+".expired", must(yaml.Marshal(expired)), 0o600)).To(Succeed())
	_, err := s.try(tree, "--context", "west", "join", "-f", path+".expired")
	Expect(err).To(MatchError(ContainSubstring("2020-01-02")))

	By("storing every other field")
	s.ctl(tree, "west", "join", "-f", path)
	var joined v1alpha1.ClusterSet
	key := client.ObjectKey{Namespace: "atoll-system", Name: file["clusterSet"]}
	Expect(s.clients["west"].Get(ctx, key, &joined)).To(Succeed())
	var secret corev1.Secret
	key.Name = joined.Spec.Leader.SecretName
	Expect(s.clients["west"].Get(ctx, key, &secret)).To(Succeed())
	for _, notStored := range []string{"apiVersion", "kind", "expiresAt"} {
		delete(file, notStored)
	}
	Expect(map[string]string{
		"clusterSet": joined.Name,
		"clusterID":  joined.Spec.ClusterID,
		"server":     joined.Spec.Leader.Server,
		"namespace":  joined.Spec.Leader.Namespace,
		"ca":         string(secret.Data["ca.crt"]),
		"token":      string(secret.Data["token"]),
	}).To(Equal(file))
}
