// Package backup is the file that `atollctl backup` writes: all of a leader that its members cannot give back.
// It has no credential. The package calls no cluster.
package backup

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/textfile"
)

const (
	kind = "Backup"
	// maxSize has room for hundreds of members with the most CIDRs that one may have.
	maxSize = 4 << 20
)

// File is a backup. Its keys are written in the order of the alphabet, so one that was cut short has no TakenAt.
type File struct {
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	ClusterSet ClusterSet  `json:"clusterSet"`
	ConsulSync *ConsulSync `json:"consulSync,omitempty"`
	Members    []Member    `json:"members,omitempty"`
	TakenAt    string      `json:"takenAt"`
}

// ClusterSet is the leader's.
type ClusterSet struct {
	Name      string                  `json:"name"`
	Namespace string                  `json:"namespace"`
	Spec      v1alpha1.ClusterSetSpec `json:"spec"`
}

// Member is a MemberCluster.
type Member struct {
	ClusterID string                     `json:"clusterID"`
	Labels    map[string]string          `json:"labels,omitempty"`
	Spec      v1alpha1.MemberClusterSpec `json:"spec,omitzero"`
	// Grant keeps a member's Pod CIDRs from going to another that has the same, and rejoins sooner.
	Grant v1alpha1.Grant `json:"grant,omitzero"`
	// State only says who needs a new join file.
	State v1alpha1.MemberState `json:"state,omitempty"`
}

// ConsulSync is how the sync was deployed.
type ConsulSync struct {
	Image string `json:"image"`
	// Flags are the rest of those for `atollctl deploy consul-sync`.
	Flags []string `json:"flags,omitempty"`
}

// Marshal returns the text of the file.
func (f File) Marshal() ([]byte, error) {
	f.APIVersion, f.Kind = v1alpha1.GroupVersion.String(), kind
	return yaml.Marshal(f)
}

// Read parses and validates a backup. Keys may be in any letter case.
func Read(r io.Reader) (f File, _ error) {
	document, err := onlyDocument(r)
	if err != nil {
		return f, err
	}
	var head struct{ APIVersion, Kind string }
	_ = json.Unmarshal(document, &head) // What is no mapping has no kind.
	switch {
	case !strings.EqualFold(strings.TrimSpace(head.Kind), kind):
		return f, errors.New("it is truncated, or is no file that `atollctl backup` wrote: it lacks `kind: Backup`")
	case !strings.EqualFold(strings.TrimSpace(head.APIVersion), v1alpha1.GroupVersion.String()):
		return f, fmt.Errorf("its apiVersion is %.64q, and this atollctl reads %s", head.APIVersion,
			v1alpha1.GroupVersion)
	}
	// As JSON, a bare 007 is refused. The YAML library would make the ID "7" of it.
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return File{}, fmt.Errorf("it is damaged, or from a later release: %.300w", err)
	}
	if err := f.validate(); err != nil {
		return File{}, err
	}
	return f, nil
}

// onlyDocument returns JSON. It refuses two backups in one file, as `>>` makes: either could be meant.
func onlyDocument(r io.Reader) (only []byte, _ error) {
	text, err := textfile.Read(r, maxSize)
	if err != nil {
		return nil, err
	}
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return only, nil
		}
		if err != nil {
			return nil, fmt.Errorf("it is truncated or damaged: %.300w", err)
		}
		switch content, err := yaml.YAMLToJSONStrict(document); {
		case err != nil:
			return nil, fmt.Errorf("it is truncated, damaged or has two backups: %.300w", err)
		case string(content) == "null": // It is only a marker, or comments.
		case only != nil:
			return nil, errors.New("it holds several YAML documents, and a backup is one")
		default:
			only = content
		}
	}
}

func (f File) validate() error {
	if f.TakenAt == "" {
		return errors.New("it is truncated: takenAt, its last line, is missing")
	}
	if f.ClusterSet.Spec.Leader != nil {
		return errors.New("its ClusterSet is a member's, and a backup has the leader's")
	}
	seen := map[string]bool{}
	for _, m := range f.Members {
		if err := names.ValidateClusterID(m.ClusterID); err != nil {
			return err
		}
		if seen[m.ClusterID] {
			return fmt.Errorf("it has the member %s twice", m.ClusterID)
		}
		seen[m.ClusterID] = true
	}
	return errors.Join(
		names.ValidateLabel("name of the set", f.ClusterSet.Name),
		names.ValidateLabel("Namespace", f.ClusterSet.Namespace),
		names.ValidateClusterID(f.ClusterSet.Spec.ClusterID),
	)
}
