package join

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/util/cert"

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
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	ClusterSet string `yaml:"clusterSet"`
	ClusterID  string `yaml:"clusterID"`
	Server     string `yaml:"server"`
	Namespace  string `yaml:"namespace"`
	// CA is PEM. Without it the system's roots are trusted.
	CA    string `yaml:"ca,omitempty"`
	Token string `yaml:"token"`
	// ExpiresAt is in RFC 3339.
	ExpiresAt string `yaml:"expiresAt"`
}

// Marshal returns the text of the file.
func (f File) Marshal() ([]byte, error) {
	f.APIVersion, f.Kind = v1alpha1.GroupVersion.String(), kind
	text, err := yaml.Marshal(f)
	return append([]byte("# A credential: keep it secret, and delete it after `atollctl join -f`.\n"), text...), err
}

// Expiry is when the token runs out.
func (f File) Expiry() time.Time {
	at, _ := time.Parse(time.RFC3339, strings.ToUpper(f.ExpiresAt)) // The zero time fails validation.
	return at
}

// ReadFile parses and validates a join file. Its errors never quote the token.
func ReadFile(r io.Reader) (File, error) {
	f, err := parse(r)
	if err == nil {
		err = f.validate()
	}
	if err != nil {
		return File{}, fmt.Errorf(
			"%w: copy the whole file again, or make a new one with `atollctl create membertoken` on the leader", err)
	}
	return f, nil
}

// field is one line of the file.
type field struct {
	key   string
	value *string
}

func (f *File) fields() []field {
	return []field{
		{"apiVersion", &f.APIVersion},
		{"kind", &f.Kind},
		{"clusterSet", &f.ClusterSet},
		{"clusterID", &f.ClusterID},
		{"server", &f.Server},
		{"namespace", &f.Namespace},
		{"ca", &f.CA},
		{"token", &f.Token},
		{"expiresAt", &f.ExpiresAt},
	}
}

// parse takes keys in any letter case, and values as they are spelt: the ID 007 is not the number 7.
func parse(r io.Reader) (f File, err error) {
	document, err := onlyDocument(r)
	if err != nil {
		return f, err
	}
	if other := document["kind"].Value; other != "" && !strings.EqualFold(strings.TrimSpace(other), kind) {
		return f, fmt.Errorf("its kind is %.40q, so it is not a join file, or is truncated", other)
	}
	fields := f.fields()
	for _, key := range slices.Sorted(maps.Keys(document)) {
		switch i := slices.IndexFunc(fields, func(known field) bool { return strings.EqualFold(known.key, key) }); {
		case i < 0:
			return f, fmt.Errorf("it is truncated, damaged or something else: a join file has no field %.20q", key)
		case *fields[i].value != "":
			return f, fmt.Errorf("it has %s twice", fields[i].key)
		default:
			*fields[i].value = strings.TrimSpace(document[key].Value)
		}
	}
	if f.CA != "" {
		f.CA += "\n"
	}
	return f, nil
}

// onlyDocument refuses two files in one: taking the first could join under the wrong ID.
func onlyDocument(r io.Reader) (only map[string]yaml.Node, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, errors.New("it is larger than 1 MiB, so it is not a join file")
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document map[string]yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, fmt.Errorf("it is truncated or damaged (%.200w)", err)
		case document != nil && only != nil:
			return nil, errors.New("it holds several YAML documents, and a join file is one")
		case document != nil:
			only = document
		}
	}
}

func (f File) validate() error {
	for _, field := range f.fields() {
		if *field.value == "" && field.key != "ca" {
			return fmt.Errorf("it is truncated, or is not a join file: %s is missing", field.key)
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
	return errors.Join(
		names.ValidateLabel("name of the set", f.ClusterSet),
		names.ValidateClusterID(f.ClusterID),
		names.ValidateLabel("Namespace", f.Namespace),
		ValidateLeader(f.Server, f.CA),
	)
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
