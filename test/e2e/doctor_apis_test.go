//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// servePlatformsMetrics starts a server that is not holdfast, behind the Service kube-system/metrics-server. It has one node's metrics.
func (f *fixture) servePlatformsMetrics() *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch version, isGroups := strings.CutPrefix(r.URL.Path, "/apis/metrics.k8s.io/"); {
		case !isGroups:
			http.NotFound(w, r)
		case strings.HasSuffix(version, "/nodes"):
			_, _ = io.WriteString(w, `{"items":[{"metadata":{"name":"some"}}]}`)
		default:
			fmt.Fprintf(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"metrics.k8s.io/%s","resources":[{"name":"nodes","kind":"NodeMetrics","verbs":["list"]}]}`, version)
		}
	}))
	f.t.Cleanup(server.Close)
	_, err := f.bed.Kubectl(f.t.Context(), "create", "service", "externalname", "metrics-server", "--external-name=localhost", "-n", "kube-system")
	must(f.t, err)
	return server
}

func (f *fixture) giveToPlatform(platform *httptest.Server, version string) {
	f.t.Helper()
	f.kubectl("patch", "apiservice", version+".metrics.k8s.io", "--type=merge", fmt.Sprintf(
		`--patch={"spec":{"caBundle":null,"insecureSkipTLSVerify":true,"service":{"name":"metrics-server","port":%d}}}`, platform.Listener.Addr().(*net.TCPAddr).Port))
}

func TestDoctorSaysWhoHasEachAPIAndWhatIsLeftBehind(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{})
	linux, outside := f.linux("linux"), f.linux("outside")
	f.kubectl("label", "node", outside.Name(), privateLabel+"=true")
	server, platform := f.start(&testbed.Server{Args: shortTimings("--node-selector=!" + privateLabel)}), f.servePlatformsMetrics()
	must(t, f.bed.Aggregate(t.Context(), server, "v1beta1", "v1"))
	const atPlatform = ", at Service kube-system/metrics-server"

	f.giveToPlatform(platform, "v1")
	f.eventually(f.doctorSays(exitHealthy, nil, "v1.metrics.k8s.io: available"+atPlatform, "From 1.37 on, kubectl top uses another server"))

	f.kubectl("delete", "apiservice", "v1.metrics.k8s.io")
	must(t, f.bed.Aggregate(t.Context(), server, "v1", ownGroup))
	f.giveToPlatform(platform, "v1beta1")
	f.eventually(f.doctorSays(exitHealthy, nil, "v1beta1.metrics.k8s.io: available"+atPlatform, "holdfast serves kubectl top from 1.37 on", "Nodes: 1 fresh"))

	// The platform's server has both versions, and is then scaled to 0.
	f.giveToPlatform(platform, "v1")
	f.eventually(f.doctorSays(exitHealthy, nil, "kubectl top and the HPA use another server"))
	platform.Close()
	report := f.doctor(exitDegraded, "--skip-workloads")
	f.mentions(report, "FAILED  APIService v1beta1.metrics.k8s.io", "FAILED  APIService v1.metrics.k8s.io", atPlatform)
	f.omits(report, "delete")

	// This holdfast does not write the Node condition, so each is left behind.
	f.setCondition(linux, holdfast.ConditionType, corev1.ConditionTrue, time.Now())
	f.setCondition(outside, holdfast.ConditionType, corev1.ConditionTrue, time.Now())
	fixes := []string{"holdfast clear-node-condition " + linux.Name(), "holdfast clear-node-condition " + outside.Name()}
	f.mentions(f.doctor(exitDegraded), append(fixes, "though the node gives stats", "leaves the node out")...)
	f.setCondition(linux, holdfast.ConditionType, corev1.ConditionTrue, time.Now().Add(-10*time.Minute))
	f.mentions(f.doctor(exitDegraded, linux.Name()), "no holdfast has renewed it")

	f.kubectl("delete", "apiservice", "v1beta1.metrics.k8s.io", "v1.metrics.k8s.io", "v1.holdfast-metrics.github.io")
	f.mentions(f.doctor(exitDegraded), fixes...)
	f.mentions(f.doctor(exitDegraded, linux.Name()), fixes[0])
}

// expireFrontProxyCertificate has its authority sign it again, for a time that has passed.
func (f *fixture) expireFrontProxyCertificate() {
	load := func(name string) tls.Certificate {
		pair, err := tls.LoadX509KeyPair(filepath.Join(f.bed.Dir, name+".crt"), filepath.Join(f.bed.Dir, name+".key"))
		must(f.t, err)
		return pair
	}
	authority, expired := load("proxy-ca"), load("proxy").Leaf
	expired.NotAfter = time.Now().Add(-time.Minute)
	signed, err := x509.CreateCertificate(rand.Reader, expired, authority.Leaf, expired.PublicKey, authority.PrivateKey)
	must(f.t, err)
	must(f.t, os.WriteFile(filepath.Join(f.bed.Dir, "proxy.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	f.bed.APIServer.Kill() // It would keep its open connections.
	must(f.t, f.bed.APIServer.Start())
	must(f.t, f.bed.AwaitAPIServer(f.t.Context()))
}

func TestDoctorNamesThePermissionOrTheCertificateAtFault(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{})
	pods, subjects := f.webPods(1, "web-0")
	f.addNode(kubeletsim.Node{Name: "linux", Pods: pods})
	f.apply(autoscaled)
	f.aggregate(f.start(&testbed.Server{MetricsServerRBAC: true, Args: shortTimings()}))
	f.eventually(fresh(subjects...), f.doctorSays(exitDegraded, nil, "it lacks list and watch on horizontalpodautoscalers"))

	f.expireFrontProxyCertificate()
	f.eventually(f.doctorSays(exitDegraded, nil, "FailedDiscoveryCheck", ": 401", "front-proxy certificate"))
	f.omits(f.doctor(exitDegraded), "firewall", "Log in")
}
