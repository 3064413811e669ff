package platforms

import (
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/sandbox"
	"atoll.dev/atoll/test/harness"
)

const (
	frontPath = "/k8s/clusters/c-1"
	password  = "s3cret"
)

// serveFront puts the leader under a path, as Rancher does. Its certificate is for example.com.
func serveFront() *httptest.Server {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(leader.Config.Host)))
	forward.Transport = must(rest.TransportFor(rest.AnonymousClientConfig(leader.Config)))
	forward.FlushInterval = -1
	front := httptest.NewUnstartedServer(http.StripPrefix(frontPath, forward))
	front.EnableHTTP2 = true
	front.StartTLS()
	DeferCleanup(front.Close)
	DeferCleanup(front.CloseClientConnections)
	return front
}

// serveProxy returns the URL of a CONNECT proxy that wants a password, and leads every name to one address.
func serveProxy(address string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+password)) {
			http.Error(w, "who are you?", http.StatusProxyAuthRequired)
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		caller, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer caller.Close()
		_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, caller)
			server.Close()
		}()
		_, _ = io.Copy(caller, server)
	}))
	DeferCleanup(proxy.Close)
	return "http://me:" + password + "@" + proxy.Listener.Addr().String()
}

var _ = Describe("With a leader that is behind a path, another TLS name and a proxy", func() {
	It("the join file and the controller keep all three", func() {
		front := serveFront()
		proxyURL := serveProxy(front.Listener.Addr().String())
		// Only the proxy knows that name.
		server := "https://leader.invalid" + frontPath

		kubeconfig := must(clientcmd.LoadFromFile(leader.Kubeconfig))
		cluster := kubeconfig.Clusters[kubeconfig.Contexts[kubeconfig.CurrentContext].Cluster]
		cluster.Server, cluster.TLSServerName, cluster.ProxyURL = server, "example.com", proxyURL
		cluster.CertificateAuthorityData = pem.EncodeToMemory(
			&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
		// No client certificate gets through the front. The leader's own account is made an administrator instead.
		must(run(leader, "kubectl", "create", "clusterrolebinding", "front", "--clusterrole", "cluster-admin",
			"--serviceaccount", v1alpha1.DefaultLeaderNamespace+":atoll-leader"))
		DeferCleanup(func() { must(run(leader, "kubectl", "delete", "clusterrolebinding", "front")) })
		for _, user := range kubeconfig.AuthInfos {
			user.Token = must(leader.Token(ctx, v1alpha1.DefaultLeaderNamespace, "atoll-leader"))
		}
		through := tempFile(string(must(clientcmd.Write(*kubeconfig))))

		file := filepath.Join(GinkgoT().TempDir(), "join.yaml")
		invite := []string{"--kubeconfig", through, "create", "membertoken", "north", "--output-file", file}
		DeferCleanup(func() { ctl(leader, "remove", "member", "north", "--wait=false") })
		ctl(leader, invite...)
		Expect(os.ReadFile(file)).To(And(ContainSubstring(server), ContainSubstring("tlsServerName: example.com")))
		Expect(os.ReadFile(file)).NotTo(ContainSubstring("proxyURL"), "a proxy on this machine is no member's")

		Expect(ctl(leader, append(invite, "--proxy-url", proxyURL)...)).NotTo(ContainSubstring(password))
		DeferCleanup(func() { ctl(north, "leave", "--wait=false") })
		ctl(north, "join", "-f", file)
		Eventually(connection(north)).Should(beConnected)
		Eventually(harness.Own[v1alpha1.ClusterInfoImport](north, "east").Get).WithArguments(ctx).ShouldNot(BeNil())
		Expect(run(north, "kubectl", "-n", home, "get", "clusterset", sandbox.SetName, "-o", "yaml")).
			NotTo(ContainSubstring(password))

		By("naming the proxy, and not its password, when that refuses")
		secret := harness.Own[corev1.Secret](north, names.JoinSecret)
		setProxy := func(text string) error {
			return secret.Edit(ctx, func(s *corev1.Secret) { s.Data[v1alpha1.SecretKeyProxyURL] = []byte(text) })
		}
		wrong := must(url.Parse(proxyURL))
		wrong.User = url.UserPassword("me", password+"x")
		Expect(setProxy(wrong.String() + "\n")).To(Succeed())
		DeferCleanup(setProxy, proxyURL)
		Eventually(connection(north)).Should(ContainSubstring("through the proxy " + wrong.Host))
		Expect(connection(north)()).NotTo(ContainSubstring(password))
	})
})
