// Package tolerant keeps one custom resource from stopping the list or the watch of its whole kind.
//
// The API server checks a custom resource against its schema alone, so it may store what Go cannot decode: a time
// with a lower-case t, or a port of 2^40. Atoll's schemas refuse those, but earlier ones did not, and those of the
// MCS API do not. client-go fails a whole answer for one such value, and controller-runtime lets nobody replace its
// decoder. So each answer is tried in the transport. One that decodes passes as it is. From any other, the values
// that do not are left out, and the object is marked with v1alpha1.AnnotationUnreadable. It can then be reported,
// overwritten and deleted like any other.
//
// The package imports kube, and no controller.
package tolerant

import (
	"bufio"
	"io"
	"net/http"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
)

// Config returns a copy of config whose clients tolerate objects that do not decode.
func Config(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		if _, already := next.(transport); already {
			return next
		}
		return transport{next}
	})
	return config
}

// customKinds has the kinds that a CRD defines. The API server itself decodes all others before it stores them.
var customKinds = func() map[schema.GroupVersionResource]kind {
	kinds := map[schema.GroupVersionResource]kind{}
	for gvk := range kube.Scheme.AllKnownTypes() {
		custom := gvk.Group == v1alpha1.GroupVersion.Group || gvk.Group == mcs.GroupName
		if custom && kube.Scheme.Recognizes(kind{gvk}.list()) {
			resource, _ := meta.UnsafeGuessKindToResource(gvk)
			kinds[resource] = kind{gvk}
		}
	}
	return kinds
}()

// resourcePath finds the group, the version, the resource and the name. A proxy may put its own path in front.
var resourcePath = regexp.MustCompile(`/apis/([^/]+)/([^/]+)/(?:namespaces/[^/]+/)?([^/]+)(/.+)?$`)

type transport struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// RoundTrip implements http.RoundTripper.
func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isJSON := strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeJSON)
	path := resourcePath.FindStringSubmatch(request.URL.Path)
	if !isJSON || path == nil {
		return response, nil
	}
	k, custom := customKinds[schema.GroupVersionResource{Group: path[1], Version: path[2], Resource: path[3]}]
	if !custom {
		return response, nil
	}

	body := &mendedBody{Closer: response.Body, next: whole(response.Body), mend: k.mendObject}
	switch name := path[4]; {
	case request.URL.Query().Get("watch") == "true":
		body.next, body.mend = lines(response.Body), k.mendEvent
	case name == "" && request.Method != http.MethodPost:
		body.mend = k.mendList
	}
	response.Body, response.ContentLength = body, -1
	return response, nil
}

// documents returns the next JSON document of an answer. The last comes with io.EOF.
type documents func() ([]byte, error)

func whole(body io.Reader) documents {
	return func() ([]byte, error) {
		document, err := io.ReadAll(body)
		if err == nil {
			err = io.EOF
		}
		return document, err
	}
}

// lines is for a watch, which has one event to a line.
func lines(body io.Reader) documents {
	buffered := bufio.NewReader(body)
	return func() ([]byte, error) { return buffered.ReadBytes('\n') }
}

// mendedBody passes on a connection's errors as they are: client-go decides by them whether to try again.
type mendedBody struct {
	io.Closer
	next documents
	mend func([]byte) []byte

	unread []byte
	err    error
}

// Read implements io.Reader.
func (b *mendedBody) Read(p []byte) (int, error) {
	if len(b.unread) == 0 && b.err == nil {
		b.unread, b.err = b.next()
		b.unread = b.mend(b.unread)
	}
	if len(b.unread) == 0 {
		return 0, b.err
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}
