//go:build unix

package deploytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

const (
	namespace  = "prod"
	coreAPI    = "/api/v1/namespaces/" + namespace
	appsAPI    = "/apis/apps/v1/namespaces/" + namespace
	kubeconfig = `current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: ` + namespace + `}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: tls.crt}}]
users: [{name: test, user: {token: %q}}]
`
)

// controlPlane is a real etcd, API server and StatefulSet controller, on loopback.
type controlPlane struct {
	t   *testing.T
	api *proctest.Process
	dir string // has the kubeconfig
}

func startControlPlane(t *testing.T) *controlPlane {
	etcd, api, controller := proctest.New(t), proctest.New(t), proctest.New(t)
	ip, port, _ := net.SplitHostPort(api.HTTP)
	cert, key := testkit.Certificate(t, ip)
	api.Token, api.Client = rand.Text(), tlsClient(cert, ip)
	dir := folder(t, map[string]string{
		"tls.crt": cert, "tls.key": key, "accounts.key": signingKey(t),
		"tokens": api.Token + ",test,test,system:masters\n", "kubeconfig": fmt.Sprintf(kubeconfig, api.HTTP, api.Token),
	})
	run(t, etcd, "etcd", "--unsafe-no-fsync", "--listen-client-urls=http://"+etcd.HTTP, "--advertise-client-urls=http://"+etcd.HTTP,
		"--listen-peer-urls=http://"+etcd.Peer, "--initial-advertise-peer-urls=http://"+etcd.Peer, "--initial-cluster=default=http://"+etcd.Peer)
	run(t, api, "kube-apiserver", "--etcd-servers=http://"+etcd.HTTP,
		"--bind-address="+ip, "--advertise-address="+ip, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+dir+"/tls.crt", "--tls-private-key-file="+dir+"/tls.key", "--token-auth-file="+dir+"/tokens",
		"--service-account-issuer=test", "--service-account-key-file="+dir+"/accounts.key", "--service-account-signing-key-file="+dir+"/accounts.key",
		"--service-cluster-ip-range=10.96.0.0/24", "--feature-gates=PodTopologyLabelsAdmission=true")
	api.WaitReady()
	run(t, controller, "kube-controller-manager", "--kubeconfig="+dir+"/kubeconfig", "--controllers=statefulset", "--leader-elect=false", "--secure-port=0")

	c := &controlPlane{t, api, dir}
	// The strictest of the Pod Security Standards.
	c.create("/api/v1/namespaces", `{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, namespace)
	c.create(coreAPI+"/serviceaccounts", `{"metadata": {"name": "default"}}`)
	return c
}

func signingKey(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

// tlsClient trusts one certificate, under one name, and may show its own.
func tlsClient(trusted, name string, own ...tls.Certificate) *http.Client {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: name, Certificates: own}
	config.RootCAs.AppendCertsFromPEM([]byte(trusted))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
}

func (c *controlPlane) call(method, path, body string) []byte {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), method, "https://"+c.api.HTTP+path, strings.NewReader(body))
	must(c.t, err)
	req.Header.Set("Authorization", "Bearer "+c.api.Token)
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	res, err := c.api.Client.Do(req)
	must(c.t, err)
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode >= http.StatusMultipleChoices {
		c.t.Fatalf("%s %s: %s %s %v", method, path, res.Status, answer, err)
	}
	return answer
}

func (c *controlPlane) create(path, format string, args ...any) {
	c.t.Helper()
	c.call(http.MethodPost, path, fmt.Sprintf(format, args...))
}

func (c *controlPlane) createSecret(name string, files map[string]string) {
	data, err := json.Marshal(files)
	must(c.t, err)
	c.create(coreAPI+"/secrets", `{"metadata": {"name": %q}, "stringData": %s}`, name, data)
}

func get[T any](c *controlPlane, path string) (object T) {
	c.t.Helper()
	must(c.t, json.Unmarshal(c.call(http.MethodGet, path, ""), &object))
	return object
}

// list returns the objects at path that have all of the labels.
func list[T any](c *controlPlane, path string, labels map[string]string) []T {
	c.t.Helper()
	var terms []string
	for name, value := range labels {
		terms = append(terms, name+"%3D"+value)
	}
	return get[struct{ Items []T }](c, path+"?labelSelector="+strings.Join(terms, ",")).Items
}

func (c *controlPlane) helm(args ...string) {
	c.t.Helper()
	if out := tool(c.t, []string{"KUBECONFIG=" + c.dir + "/kubeconfig", "HOME=" + c.dir}, "helm", args...); strings.Contains(out, "Warning") {
		c.t.Errorf("helm %s:\n%s", args[0], out)
	}
}
