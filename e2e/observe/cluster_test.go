//go:build ostools

package observe

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

// startAPIServer returns kubectl for a real API server, which has no controllers and no nodes.
func startAPIServer(t *testing.T) func(args ...string) *exec.Cmd {
	t.Helper()
	dir, store, peer, addr := t.TempDir(), "http://"+freeAddr(t), "http://"+freeAddr(t), freeAddr(t)
	background(t, tool(t, "etcd", "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keyFile, tokenFile, token := filepath.Join(dir, "key"), filepath.Join(dir, "tokens"), rand.Text()
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	require.NoError(t, os.WriteFile(tokenFile, []byte(token+",admin,1,system:masters\n"), 0o600))
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	background(t, tool(t, "kubernetes-server", "kube-apiserver", "--etcd-servers", store, "--cert-dir", dir, "--token-auth-file", tokenFile,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile, "--service-account-issuer", "https://"+addr))

	kubectl := func(args ...string) *exec.Cmd {
		return tool(t, "kubernetes-client", "kubectl", append([]string{
			"--kubeconfig", os.DevNull, "--cache-dir", dir, "--server", "https://" + addr, "--certificate-authority", filepath.Join(dir, "apiserver.crt"), "--token", token, "--namespace", "guarded",
		}, args...)...)
	}
	require.Eventually(t, func() bool { return kubectl("get", "--raw", "/readyz").Run() == nil }, 2*rig.Patience, time.Second)
	return kubectl
}

func TestAnAPIServerAcceptsEveryPodAtTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	kubectl := startAPIServer(t)
	output(t, kubectl("create", "namespace", "guarded"))
	output(t, kubectl("label", "namespace", "guarded", "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted"))
	output(t, kubectl("create", "serviceaccount", "default"))
	require.Eventually(t, func() bool {
		refusal, _ := kubectl("run", "careless", "--image", "any", "--dry-run=server").CombinedOutput()
		return strings.Contains(string(refusal), "forbidden: violates PodSecurity")
	}, rig.Patience, time.Second, "the level is enforced")
	output(t, kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", root+"deploy/kubernetes"))

	// Only a pod is refused outright, so these are made as the controllers would make them.
	type template struct {
		Spec map[string]json.RawMessage
	}
	var list struct {
		Items []struct {
			Kind string
			Spec struct {
				Template    template
				JobTemplate struct{ Spec struct{ Template template } }
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(output(t, kubectl("get", "statefulsets,deployments,jobs,cronjobs", "-o", "json"))), &list))
	require.Len(t, list.Items, 5)
	for _, item := range list.Items {
		spec := item.Spec.Template.Spec
		switch item.Kind {
		case "CronJob":
			spec = item.Spec.JobTemplate.Spec.Template.Spec
		case "StatefulSet":
			spec["volumes"] = append([]byte(`[{"name":"state","persistentVolumeClaim":{"claimName":"state"}},`), spec["volumes"][1:]...)
		}
		encoded, err := json.Marshal(spec)
		require.NoError(t, err)
		create := kubectl("create", "--dry-run=server", "--warnings-as-errors", "-f", "-")
		create.Stdin = strings.NewReader(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"one"},"spec":` + string(encoded) + `}`)
		assert.Contains(t, output(t, create), "pod/one created", item.Kind)
	}
	assert.Equal(t, "10", output(t, kubectl("get", "statefulset", "usersync-search", "-o", "jsonpath={..preStop.sleep.seconds}")))
}
