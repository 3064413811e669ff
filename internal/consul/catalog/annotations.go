package catalog

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/problem"
)

// The annotations of consul-k8s.
const (
	AnnotationSync       = v1alpha1.AnnotationConsulSync
	AnnotationName       = "consul.hashicorp.com/service-name"
	AnnotationPort       = "consul.hashicorp.com/service-port"
	AnnotationTags       = "consul.hashicorp.com/service-tags"
	AnnotationWeight     = "consul.hashicorp.com/service-weight"
	AnnotationMetaPrefix = "consul.hashicorp.com/service-meta-"
)

var plainAnnotations = []string{AnnotationSync, AnnotationName, AnnotationPort, AnnotationTags, AnnotationWeight}

// Consul's limits, and the share of the meta that is left to users.
const (
	maxMeta, maxUserMeta = 64, 50
	maxMetaValue         = 512
)

var (
	validName    = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?$`)
	validMetaKey = regexp.MustCompile(`^[-\w]{1,128}$`)
	reservedKey  = regexp.MustCompile(
		`^(consul-|atoll-|` + metaPortPrefix + `|` + metaOrigin + `$|` + metaNamespace + `$)`)
	// tag runs to the next comma that has no backslash before it.
	tag = regexp.MustCompile(`(\\,|[^,])+`)
)

// literalPort begins a profile's port that is a number. No port's name has it.
const literalPort = ":"

// profile is what all instances of a Service share.
type profile struct {
	name string
	// named is set if a user chose the name.
	named bool
	// port is the agreed name of one of the Service's ports, or a literalPort.
	port   string
	tags   []string
	meta   map[string]string
	weight int
}

// recorded returns the profile that an instance was made with.
func recorded(i *Instance) *profile {
	p := &profile{
		name:   i.Name,
		named:  i.Meta[metaNamed] == "true",
		port:   i.Meta[metaPort],
		tags:   i.Tags,
		meta:   maps.Clone(i.Meta),
		weight: i.Weights.Passing,
	}
	maps.DeleteFunc(p.meta, func(key, _ string) bool { return reservedKey.MatchString(key) })
	return p
}

// annotations reads one Service's annotations, and collects a Problem for each that is wrong.
type annotations struct {
	*v1alpha1.ResourceImportSpec
	problems []*problem.Problem
}

// get prefers the exportedAnnotations to those of the Service and the ServiceExport.
func (a *annotations) get(key string) string {
	return cmp.Or(strings.TrimSpace(a.Service.Annotations[key]), strings.TrimSpace(a.ConsulAnnotations[key]))
}

func (a *annotations) keys() []string {
	return sets.List(sets.KeySet(a.Service.Annotations).Union(sets.KeySet(a.ConsulAnnotations)))
}

func (a *annotations) refuse(key, advice string) {
	a.problems = append(a.problems, problem.New(v1alpha1.ReasonInvalidAnnotation,
		"Service %s has %.200q: %.80q among its annotations: %s", a.Key(), key, a.get(key), advice))
}

// profile returns nil for a Service that its exportedAnnotations keep out. It is not ok if it
// is unclear whether or where the Service is to be found. A bad weight or pair of meta is only left out.
func (a *annotations) profile() (_ *profile, ok bool) {
	switch export.ConsulSync(a.Service.Annotations) {
	case v1alpha1.ConsulSyncOff:
		return nil, true
	case v1alpha1.ConsulSyncMistyped:
		a.refuse(AnnotationSync, "use true or false")
	}
	port, name := a.port(), a.name()
	ok = len(a.problems) == 0
	if ids := a.lacking(port); ok && len(ids) > 0 && !strings.HasPrefix(port, literalPort) {
		a.problems = append(a.problems, problem.New(v1alpha1.ReasonNoMatchingPort,
			"Service %s has no port %q in %s, so it has no instance there: add the port, or choose another with %s",
			a.Key(), port, problem.Few(ids, ", "), AnnotationPort))
	}
	return &profile{
		name:   name,
		named:  a.get(AnnotationName) != "",
		port:   port,
		tags:   a.tags(),
		meta:   a.meta(),
		weight: a.weight(),
	}, ok
}

func (a *annotations) name() string {
	name := cmp.Or(a.get(AnnotationName), a.Name+"-"+a.Namespace)
	switch valid := validName.MatchString(name); {
	case !valid && a.get(AnnotationName) != "":
		a.refuse(AnnotationName, "use up to 63 letters, digits and inner hyphens")
	case !valid:
		a.problems = append(a.problems, problem.New(v1alpha1.ReasonInvalidAnnotation,
			"the Consul name of Service %s would be too long for DNS: give it one of up to 63 characters with %s",
			a.Key(), AnnotationName))
	case strings.EqualFold(name, "consul"):
		a.refuse(AnnotationName, "that is the name of Consul's own servers, so use another")
	}
	return name
}

// port returns a profile's port, or "" if the annotation names none.
func (a *annotations) port() string {
	text := a.get(AnnotationPort)
	if text == "" {
		return a.defaultPort()
	}
	number, err := strconv.ParseUint(text, 10, 16)
	for _, port := range a.Service.Ports {
		if strings.EqualFold(port.Name, text) || (err == nil && uint64(port.Port) == number) {
			return port.Name
		}
	}
	if err == nil && number > 0 {
		return literalPort + strconv.FormatUint(number, 10)
	}
	a.refuse(AnnotationPort, "use the name of one of its ports, or a number from 1 to 65535")
	return ""
}

// defaultPort is the first that all clusters have, or else the first:
// a port that only some have yet must not cost the others their instances.
func (a *annotations) defaultPort() string {
	if len(a.Service.Ports) == 0 {
		return literalPort + "0"
	}
	shared := slices.IndexFunc(a.Service.Ports, func(p mcs.ServicePort) bool { return len(a.lacking(p.Name)) == 0 })
	return a.Service.Ports[max(shared, 0)].Name
}

// lacking returns the clusters that do not have a port.
func (a *annotations) lacking(port string) (ids []string) {
	for _, c := range a.Clusters {
		if !slices.Contains(slices.Collect(maps.Values(c.Ports)), port) {
			ids = append(ids, c.ClusterID)
		}
	}
	return ids
}

func (a *annotations) tags() (tags []string) {
	for _, text := range tag.FindAllString(a.get(AnnotationTags), -1) {
		if unescaped := strings.TrimSpace(strings.ReplaceAll(text, `\,`, ",")); unescaped != "" {
			tags = append(tags, unescaped)
		}
	}
	return tags
}

func (a *annotations) meta() map[string]string {
	meta := map[string]string{}
	for _, annotation := range a.keys() {
		switch key, isMeta := strings.CutPrefix(annotation, AnnotationMetaPrefix); {
		case !strings.HasPrefix(annotation, v1alpha1.ConsulAnnotationPrefix):
		case slices.Contains(plainAnnotations, annotation):
		case !isMeta:
			a.refuse(annotation, "there is no such annotation, so check its spelling")
		case !validMetaKey.MatchString(key):
			a.refuse(annotation, "use a key of letters, digits, - and _")
		case reservedKey.MatchString(key):
			a.refuse(annotation, "that key is Consul's or Atoll's own, so use another")
		case len(a.get(annotation)) > maxMetaValue:
			a.refuse(annotation, "use a value of up to 512 bytes")
		case len(meta) == maxUserMeta:
			a.refuse(annotation, "use at most 50 pairs of meta")
		default:
			meta[key] = a.get(annotation)
		}
	}
	return meta
}

func (a *annotations) weight() int {
	weight, err := strconv.Atoi(cmp.Or(a.get(AnnotationWeight), "1"))
	if err != nil || weight < 1 || weight > math.MaxUint16 {
		a.refuse(AnnotationWeight, "use a number from 1 to 65535")
		return 1
	}
	return weight
}
