// Package joinfile is the file that carries a member's credential from the
// leader to the member. It is pure.
package joinfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
)

const (
	kind = "JoinFile"
	// maxSize is far above any real file, whose bulk is one CA bundle.
	maxSize = 1 << 20
)

// File is a join file. Its fields are written in this order, so one that was cut
// short anywhere has no complete ExpiresAt.
type File struct {
	APIVersion string `json:"apiVersion" yaml:"apiVersion"`
	Kind       string `json:"kind"       yaml:"kind"`
	ClusterSet string `json:"clusterSet" yaml:"clusterSet"`
	ClusterID  string `json:"clusterID"  yaml:"clusterID"`
	Server     string `json:"server"     yaml:"server"`
	Namespace  string `json:"namespace"  yaml:"namespace"`
	// CA is PEM. Without it the system's roots are trusted.
	CA    string `json:"ca"    yaml:"ca,omitempty"`
	Token string `json:"token" yaml:"token"`
	// ExpiresAt is in RFC 3339.
	ExpiresAt string `json:"expiresAt" yaml:"expiresAt"`
}

// Marshal returns the text of the file.
func (f File) Marshal() ([]byte, error) {
	f.APIVersion, f.Kind = v1alpha1.GroupVersion.String(), kind
	text, err := yamlv3.Marshal(f)
	return append([]byte("# A credential: keep it secret, and delete it after `atollctl join -f`.\n"), text...), err
}

// Expiry is when the token runs out.
func (f File) Expiry() time.Time {
	at, _ := time.Parse(time.RFC3339, strings.ToUpper(f.ExpiresAt)) // The zero time fails validation.
	return at
}

// Read parses and validates a join file. Its errors never quote the token.
func Read(r io.Reader) (File, error) {
	f, err := parse(r)
	if err == nil {
		err = f.validate()
	}
	if err != nil {
		return f, fmt.Errorf("%w: copy the whole file again, or make a new one with `atollctl create membertoken` on the leader", err)
	}
	return f, nil
}

func parse(r io.Reader) (f File, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return f, err
	}
	if len(data) > maxSize {
		return f, errors.New("it is larger than 1 MiB, so it is not a join file")
	}
	if data, err = onlyDocument(data); err != nil {
		return f, err
	}
	if err := yaml.Unmarshal(data, &f); err != nil {
		return f, errors.New("it is not a join file, or is truncated: it has no fields with text values")
	}
	for _, field := range []*string{&f.APIVersion, &f.Kind, &f.ClusterSet, &f.ClusterID, &f.Server, &f.Namespace, &f.Token, &f.ExpiresAt} {
		*field = strings.TrimSpace(*field)
	}
	if f.Kind != "" && !strings.EqualFold(f.Kind, kind) {
		return f, fmt.Errorf("its kind is %.40q, so it is not a join file, or is truncated", f.Kind)
	}
	if err := yaml.UnmarshalStrict(data, &File{}); err != nil {
		return f, fmt.Errorf("it is damaged (%.200s)", err)
	}
	return f, nil
}

// onlyDocument refuses two files in one: taking the first could join under the wrong ID.
func onlyDocument(data []byte) (only []byte, err error) {
	for decoder := yamlv3.NewDecoder(bytes.NewReader(data)); ; {
		var document yamlv3.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, fmt.Errorf("it is truncated or damaged (%w)", err)
		case document.Content[0].Tag == "!!null":
			continue
		case only != nil:
			return nil, errors.New("it holds several YAML documents, and a join file is one")
		}
		if only, err = yamlv3.Marshal(&document); err != nil {
			return nil, err
		}
	}
}

func (f File) validate() error {
	for _, field := range [][2]string{
		{"apiVersion", f.APIVersion}, {"kind", f.Kind}, {"clusterSet", f.ClusterSet}, {"clusterID", f.ClusterID},
		{"server", f.Server}, {"namespace", f.Namespace}, {"token", f.Token}, {"expiresAt", f.ExpiresAt},
	} {
		if field[1] == "" {
			return fmt.Errorf("it is truncated, or is not a join file: %s is missing", field[0])
		}
	}
	switch {
	case !strings.EqualFold(f.APIVersion, v1alpha1.GroupVersion.String()):
		return fmt.Errorf("its apiVersion is %.60q, and this atollctl reads %s", f.APIVersion, v1alpha1.GroupVersion)
	case f.Expiry().IsZero():
		return errors.New("it is truncated or damaged: expiresAt is not a time such as 2030-01-02T15:04:05Z")
	case strings.ContainsFunc(f.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("its token has a space or a line break in it")
	}
	return errors.Join(names.ValidateLabel("name of the set", f.ClusterSet), names.ValidateClusterID(f.ClusterID),
		names.ValidateLabel("Namespace", f.Namespace), ValidateLeader(f.Server, f.CA))
}

// ValidateLeader says why members could not use this address or CA.
func ValidateLeader(server, ca string) error {
	if u, err := url.Parse(server); err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return fmt.Errorf("the server %.200q is not a URL such as https://hub.example.com:6443", server)
	}
	if _, err := cert.ParseCertsPEM([]byte(ca)); ca != "" && err != nil {
		return errors.New("the CA is not a PEM certificate")
	}
	return nil
}
