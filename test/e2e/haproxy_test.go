//go:build lab

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"atoll.dev/atoll/test/e2e/lab"
)

// certificateAndKey returns both in PEM. The key is of the kind that the proxies have.
func certificateAndKey() []byte {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "haproxy"}, key)
	Expect(err).NotTo(HaveOccurred())
	certificatePEM, err := cert.EncodeCertificates(certificate)
	Expect(err).NotTo(HaveOccurred())
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	Expect(err).NotTo(HaveOccurred())
	return slices.Concat(certificatePEM, keyPEM)
}

// runHAProxies leads from west to east's tools Pod over the hops of the Proxy path,
// until the container ends. It returns the address that west's clients dial.
func runHAProxies() string {
	GinkgoHelper()
	pem := certificateAndKey()
	run := func(c *lab.Cluster, side string, serviceType corev1.ServiceType) {
		Expect(c.Client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "haproxy"},
			Data:       map[string][]byte{"both.pem": pem},
		})).To(Succeed())
		sh(fmt.Sprintf(`sed 's/SIDE/%s/; s/TYPE/%s/; s/BALANCER/%s/; s/BACKEND/%s/' test/e2e/testdata/haproxy.yaml |
			kubectl --context %s apply -f -`, side, serviceType, l.East.PublicIP(), toolsIP(l.East), c.Name))
		DeferCleanup(kubectl, c, "-n shop delete deployment,service,configmap,secret haproxy")
		kubectl(c, "-n shop rollout status deployment haproxy --timeout 2m")
	}
	run(l.East, "serving", corev1.ServiceTypeLoadBalancer)
	run(l.West, "calling", corev1.ServiceTypeClusterIP)
	host := kubectl(l.West, "-n shop get service haproxy -o jsonpath={.spec.clusterIP}")
	Eventually(in(l.West, "shop dial "+host+":7 -connections 20")).ShouldNot(BeEmpty())
	return host
}
