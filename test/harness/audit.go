package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// auditPolicy logs every write that a ServiceAccount attempts, but for Leases and
// tokens. Only Atoll's controllers use ServiceAccounts here.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  resources:
  - {group: coordination.k8s.io, resources: [leases]}
  - {group: "", resources: [serviceaccounts/token]}
- level: Metadata
  userGroups: [system:serviceaccounts]
  verbs: [create, update, patch, delete, deletecollection]
`

func (s *Set) auditPolicy() string { return filepath.Join(s.temp, "audit-policy.yaml") }

func (s *Set) auditLog(cluster string) string {
	return filepath.Join(s.temp, "sandbox", cluster+"-audit.log")
}

func (s *Set) auditFlags(cluster string) map[string]string {
	return map[string]string{
		"audit-policy-file": s.auditPolicy(),
		"audit-log-path":    s.auditLog(cluster),
		"audit-log-maxsize": "10000",
	}
}

// Writes starts to count. The result returns every write that a controller has
// attempted since, as the API servers logged it: "leader update resourceexports east.clusterinfo".
// Leases, tokens and dry runs are left out.
func (s *Set) Writes() func() ([]string, error) {
	start := map[string]int64{}
	for _, c := range s.Clusters {
		if info, err := os.Stat(s.auditLog(c.Name)); err == nil {
			start[c.Name] = info.Size()
		}
	}
	return func() (writes []string, err error) {
		for _, c := range s.Clusters {
			logged, err := readFrom(s.auditLog(c.Name), start[c.Name])
			if err != nil {
				return nil, err
			}
			for line := range bytes.Lines(logged) {
				var event auditv1.Event
				if json.Unmarshal(line, &event) != nil {
					continue // It is being written.
				}
				if strings.Contains(event.RequestURI, "dryRun=All") {
					continue
				}
				resource := path.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource)
				writes = append(writes, strings.Join([]string{c.Name, event.Verb, resource, event.ObjectRef.Name}, " "))
			}
		}
		return writes, nil
	}
}

// readFrom returns a file from an offset on. Specs poll the audit logs, which grow to megabytes.
func readFrom(name string, offset int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}
