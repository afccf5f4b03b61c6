//go:build interop

package deploy

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/cluster/clustertest"
	"lakeward/internal/toolcache"
)

var (
	helmRelease = toolcache.Conda{
		File: "kubernetes-helm-4.2.0-h519d9b9_0.conda", SHA256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b", Programs: []string{"helm"},
	}
	kubernetesRelease = toolcache.Conda{
		File: "kubernetes-server-1.34.3-h6950dcc_0.conda", SHA256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907", Programs: []string{"kube-apiserver"},
	}
)

// namespace enforces the restricted level of Pod Security.
const namespace = "ingest"

// kubernetes is an API server with no controllers and no kubelet.
type kubernetes struct {
	url, token, home string
	client           *http.Client
}

func startKubernetes(t *testing.T) *kubernetes {
	program, err := kubernetesRelease.Program("kube-apiserver")
	must(t, err)
	etcd, authority, address := clustertest.StartEtcd(t, clustertest.Options{}), authtest.NewAuthority(t), clustertest.FreeAddress(t)
	own := authority.Issue("kubernetes", 24*time.Hour)
	k := &kubernetes{url: "https://" + address, token: rand.Text(), home: t.TempDir(), client: &http.Client{
		Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: authority.Client()},
	}}
	signer := writeSigningKey(t, filepath.Join(k.home, "signer.pem"))
	host, port, _ := net.SplitHostPort(address)
	server := start(t, nil, program,
		"--etcd-servers", etcd.URL(), "--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type=none",
		"--tls-cert-file", own.File, "--tls-private-key-file", own.KeyFile, "--cert-dir", k.home, "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer", k.url, "--service-account-key-file", signer, "--service-account-signing-key-file", signer,
		"--token-auth-file", write(t, filepath.Join(k.home, "tokens"), k.token+",admin,admin,system:masters\n"),
		"--watch-cache=false", "--enable-priority-and-fairness=false",
	)
	write(t, filepath.Join(k.home, "kubeconfig"), fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q, tls-server-name: localhost}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
`, k.url, authority.File, k.token, namespace))
	server.await(t, "the API server", func() bool { return k.call("GET", "/readyz", nil, nil) == nil })
	must(t, k.call("POST", "/api/v1/namespaces", object{"metadata": object{
		"name": namespace, "labels": object{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, nil))
	return k
}

// writeSigningKey is needed as the server does not read the PKCS #8 of the certificates' keys for this.
func writeSigningKey(t *testing.T, path string) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return write(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})))
}

type object = map[string]any

func (k *kubernetes) call(method, path string, body, result any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // It is made of maps and texts.
	}
	request, err := http.NewRequest(method, k.url+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+k.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := k.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch text, err = io.ReadAll(response.Body); {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	case result == nil:
		return nil
	}
	return json.Unmarshal(text, result)
}

func (k *kubernetes) get(t *testing.T, group, kind, name string, result any) {
	t.Helper()
	must(t, k.call("GET", fmt.Sprintf("/%s/namespaces/%s/%s/%s", group, namespace, kind, name), nil, result))
}

// admit does what a Deployment's controllers would. Pod Security is enforced only on the pod itself.
func (k *kubernetes) admit(t *testing.T, name string) error {
	t.Helper()
	var deployment struct {
		Spec struct {
			Template struct{ Metadata, Spec object }
		}
	}
	k.get(t, "apis/apps/v1", "deployments", name, &deployment)
	pod := deployment.Spec.Template
	pod.Metadata["name"] = name
	return k.call("POST", "/api/v1/namespaces/"+namespace+"/pods?dryRun=All", object{"metadata": pod.Metadata, "spec": pod.Spec}, nil)
}

// helm sees no configuration but this server's.
func (k *kubernetes) helm(t *testing.T, args ...string) error {
	t.Helper()
	program, err := helmRelease.Program("helm")
	must(t, err)
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + k.home, "KUBECONFIG=" + filepath.Join(k.home, "kubeconfig")}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("helm %v: %w\n%s", args, err, out)
	}
	return nil
}
