//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// apiLink is a way to kube-apiserver, on loopback, that can be cut.
type apiLink struct {
	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func (l *apiLink) setCut(isCut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.isCut, l.conns = isCut, nil
}

func (l *apiLink) carry(from net.Conn, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	to, err := net.Dial("tcp", target)
	if err != nil {
		_ = from.Close()
		return
	}
	if l.isCut {
		_ = errors.Join(from.Close(), to.Close())
		return
	}
	l.conns = append(l.conns, from, to)
	go func() { _, _ = io.Copy(to, from) }()
	go func() { _, _ = io.Copy(from, to) }()
}

// installBehindLink is install for a holdfast that watches through a link. It checks its callers with kube-apiserver directly.
func (f *fixture) installBehindLink(args ...string) (*testbed.Server, *apiLink) {
	f.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	link := &apiLink{}
	f.t.Cleanup(func() {
		_ = listener.Close()
		link.setCut(true)
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			link.carry(conn, strings.TrimPrefix(f.bed.Config.Host, "https://"))
		}
	}()

	// The first start makes the credentials.
	path := filepath.Join(f.t.TempDir(), "kubeconfig")
	server := f.start(&testbed.Server{Args: shortTimings(append(args, "--kubeconfig="+path)...)})
	server.Kill()
	config, err := clientcmd.LoadFromFile(filepath.Join(f.bed.Dir, fmt.Sprintf("holdfast-%d.kubeconfig", server.Port)))
	must(f.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + listener.Addr().String()
	}
	must(f.t, clientcmd.WriteToFile(*config, path))
	must(f.t, server.Start())
	f.aggregate(server)
	return server, link
}

func TestDoctorBlamesNoNodeForALostWatch(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{})
	old := f.linux("old")
	server, link := f.installBehindLink()
	f.eventually(fresh(f.interactive.pod("old")), f.doctorSays(exitHealthy, nil))

	link.setCut(true)
	must(t, old.DeletePod(t.Context(), f.id, "old"))
	old.RemovePod(f.id, "old")
	must(t, old.CreatePod(t.Context(), f.pod("successor")))
	joined := f.linux("joined")
	const outOfDate = "holdfast's view of the cluster: out of date since 20"
	f.eventually(f.doctorFinds(map[holdfast.Cause][]string{holdfast.CauseViewOutOfDate: {"joined", "old"}}))
	for _, args := range [][]string{nil, {old.Name()}, {joined.Name()}, {"pod/successor", "-n", f.id}, {"pod/joined", "-n", f.id}} {
		report := f.doctor(exitDegraded, args...)
		f.mentions(report, outOfDate)
		f.omits(report, "restart containerd", "reboot", "--node-selector", "fresh, from node")
	}
	f.mentions(f.kubectl("top", "nodes").Stderr, "view of the cluster is ", "out of date")
	metrics, err := f.direct(server).raw(t.Context(), "/metrics", "text/plain")
	must(t, err)
	f.mentions(string(metrics.body), "\nholdfast_cluster_view_lost_since_timestamp_seconds 1.")

	link.setCut(false)
	f.eventually(fresh(f.interactive.pod("successor"), f.interactive.pod("joined")), f.doctorSays(exitHealthy, nil))
}

func TestDoctorNamesADeletedKubeletAccount(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{KubeletAuth: &testbed.KubeletAuth{CacheTTL: time.Second}})
	accounts := f.bed.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem)
	createAccount := func() {
		_, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: f.id}}, metav1.CreateOptions{})
		must(t, err)
	}
	tokensMade := func() string {
		metrics, err := f.interactive.raw(t.Context(), "/metrics", "text/plain")
		must(t, err)
		return fmt.Sprint(linesWith(linesWith(strings.Split(string(metrics.body), "\n"), "apiserver_request_total{"), `subresource="token"`))
	}
	createAccount()
	must(t, f.bed.Grant(t.Context(), "system:serviceaccount:kube-system:"+f.id, metav1.NamespaceAll, f.id,
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes/metrics", "nodes/stats"}, Verbs: []string{"get"}}))
	must(t, f.bed.Grant(t.Context(), holdfastUser, metav1.NamespaceSystem, f.id+"-token",
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{f.id}, Verbs: []string{"create"}}))
	linux := f.linux("linux")
	f.install("--kubelet-service-account=" + f.id)
	f.eventually(fresh(f.interactive.node(linux)))

	// One kubelet that takes no token is no reason to make a new one.
	before := tokensMade()
	f.mentions(before, `code="201"`)
	f.addNode(kubeletsim.Node{Name: "401", Faults: refusing(http.StatusUnauthorized)})
	f.eventually(f.doctorFinds(map[holdfast.Cause][]string{holdfast.CauseUnauthenticated: {"401"}}))
	f.throughout(3*resolution, fresh(f.interactive.node(linux)))
	f.mentions(tokensMade(), before)

	must(t, accounts.Delete(t.Context(), f.id, metav1.DeleteOptions{}))
	f.eventually(f.doctorFinds(map[holdfast.Cause][]string{holdfast.CauseNoToken: {"401", "linux"}}))
	f.omits(f.doctor(exitDegraded), "webhook")

	createAccount()
	began := time.Now()
	f.eventually(fresh(f.interactive.node(linux), f.interactive.pod("linux")))
	t.Logf("fresh again after %v", time.Since(began).Round(time.Second))
}
