package join

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/textfile"
)

const kind = "JoinFile"

// tokenLike finds what may be a token in a message, and the rest of its quotation, since an editor may have
// wrapped it. Messages must quote enough of a value for it to be found: twice these 40 characters.
var tokenLike = regexp.MustCompile(`[\w.-]{40,}[^"']*`)

// File is a join file. Its fields are written in this order, so one that was cut
// short anywhere has no complete ExpiresAt.
type File struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	ClusterSet string `yaml:"clusterSet"`
	ClusterID  string `yaml:"clusterID"`
	Server     string `yaml:"server"`
	Namespace  string `yaml:"namespace"`
	// TLSServerName and ProxyURL are as in a kubeconfig.
	TLSServerName string `yaml:"tlsServerName,omitempty"`
	ProxyURL      string `yaml:"proxyURL,omitempty"`
	// CA is PEM. Without it the system's roots are trusted.
	CA    string `yaml:"ca,omitempty"`
	Token string `yaml:"token"`
	// ExpiresAt is written in RFC 3339, and read as any timestamp of YAML.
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
	return parseTimestamp(f.ExpiresAt) // The zero time fails validation.
}

// Credentials returns what the file has.
func (f File) Credentials() Credentials {
	return Credentials{
		ClusterSet: f.ClusterSet, ClusterID: f.ClusterID, Server: f.Server, Namespace: f.Namespace,
		Token: f.Token, CA: f.CA, TLSServerName: f.TLSServerName, ProxyURL: f.ProxyURL,
	}
}

// ReadFile parses and validates a join file. Its errors never quote the token, in whichever field it was put.
func ReadFile(r io.Reader) (File, error) {
	f, err := parse(r)
	if err == nil {
		err = f.validate()
	}
	if err != nil {
		cause := tokenLike.ReplaceAllString(err.Error(), "[hidden: it may be a token]")
		return File{}, fmt.Errorf(
			"%s: copy the whole file again, or make a new one with `atollctl create membertoken` on the leader", cause)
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
		{"tlsServerName", &f.TLSServerName},
		{"proxyURL", &f.ProxyURL},
		{"ca", &f.CA},
		{"token", &f.Token},
		{"expiresAt", &f.ExpiresAt},
	}
}

var optionalFields = []string{"tlsServerName", "proxyURL", "ca"}

// parse takes keys in any letter case, and values as they are spelt: the ID 007 is not the number 7.
func parse(r io.Reader) (f File, err error) {
	text, err := textfile.Read(r, textfile.MaxJoinFile)
	if err != nil {
		return f, err
	}
	document, err := onlyDocument(text)
	if err != nil {
		return f, err
	}
	if other := kindOf(document); other != "" && !strings.EqualFold(other, kind) {
		return f, fmt.Errorf("its kind is %.200q, so it is not a join file, or is truncated", other)
	}
	fields, seen := f.fields(), map[string]bool{}
	for pair := range slices.Chunk(document.Content, 2) {
		key, value := pair[0].Value, pair[1]
		i := slices.IndexFunc(fields, func(known field) bool { return strings.EqualFold(known.key, key) })
		switch {
		case i < 0:
			return f, fmt.Errorf("it is truncated, damaged or something else: a join file has no field %.200q", key)
		case seen[fields[i].key]:
			return f, fmt.Errorf("it has %s twice", fields[i].key)
		case value.Kind != yaml.ScalarNode:
			return f, fmt.Errorf("it is damaged: %s, in line %d, is not plain text", fields[i].key, value.Line)
		}
		seen[fields[i].key] = true
		*fields[i].value = strings.TrimSpace(value.Value)
	}
	if mayBeCutIn(text, f.ExpiresAt) {
		return f, errors.New("it seems truncated: it stops in expiresAt, before a full time zone or the line's end")
	}
	if f.CA != "" {
		f.CA += "\n"
	}
	return f, nil
}

func kindOf(document *yaml.Node) string {
	for pair := range slices.Chunk(document.Content, 2) {
		if pair[0].Value == "kind" {
			return strings.TrimSpace(pair[1].Value)
		}
	}
	return ""
}

// onlyDocument returns a mapping. It refuses two files in one: taking the first could join under the wrong ID.
//
// It asks for nodes, which cost no more than their text. For a map, the library compares every key with every other.
func onlyDocument(text string) (*yaml.Node, error) {
	if strings.Contains(text, "%TAG") { // Each use would be a copy of its prefix, however long.
		return nil, errors.New("it has a %TAG directive, so it is not a join file")
	}
	only := &yaml.Node{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return only, nil
		}
		if err != nil {
			return nil, fmt.Errorf("it is truncated or damaged (%.200w)", err)
		}
		switch content := document.Content[0]; {
		case content.ShortTag() == "!!null": // It is only a marker, or comments.
		case content.Kind != yaml.MappingNode:
			return nil, errors.New("it is truncated, damaged or something else: it has no fields")
		case !only.IsZero():
			return nil, errors.New("it holds several YAML documents, and a join file is one")
		default:
			only = content
		}
	}
}

func (f File) validate() error {
	for _, field := range f.fields() {
		if *field.value == "" && !slices.Contains(optionalFields, field.key) {
			return fmt.Errorf("it is truncated, or is not a join file: %s is missing", field.key)
		}
	}
	switch {
	case !strings.EqualFold(f.APIVersion, v1alpha1.GroupVersion.String()):
		return fmt.Errorf("its apiVersion is %.200q, and this atollctl reads %s", f.APIVersion, v1alpha1.GroupVersion)
	case f.Expiry().IsZero():
		return errors.New("it is truncated or damaged: expiresAt is not a time such as 2030-01-02T15:04:05Z")
	case strings.ContainsFunc(f.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("its token has a space or a line break in it")
	}
	return errors.Join(
		names.ValidateLabel("name of the set", f.ClusterSet),
		names.ValidateClusterID(f.ClusterID),
		names.ValidateLabel("Namespace", f.Namespace),
		f.Credentials().ValidateLeader(),
	)
}
