//go:build e2e && linux

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

var stressedBinary = flag.String("binary", "", "the holdfast to stress, if not bin/holdfast")

// memoryLimit is what docs/performance.md advises for this cluster.
const memoryLimit = 240 << 20

// TestStress is make stress. With -short, as in make test, it sends fewer lists and leaves the long pause to test/e2e.
func TestStress(t *testing.T) {
	c, err := startCluster(t.Context(), workload{nodes: 100, podsPerNode: 70})
	must(t, err)
	t.Cleanup(func() { must(t, c.bed.Stop()) })
	for name, scenario := range map[string]func(*stress){
		"lists in every format":        (*stress).lists,
		"stalled readers":              (*stress).stalledReaders,
		"shutdown with a slow reader":  (*stress).shutdown,
		"a state of empty pods":        (*stress).emptyPods,
		"kubelets that stall at 15MiB": (*stress).stalledKubelets,
		"exporters with huge cores":    (*stress).hugeCores,
		"a pause":                      (*stress).pause,
	} {
		if name == "a pause" && testing.Short() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s := &stress{T: t, cluster: c, server: &testbed.Server{Binary: *stressedBinary, Env: []string{"GOMEMLIMIT=216MiB"}}}
			must(t, c.bed.StartServer(t.Context(), s.server))
			defer s.server.Kill()
			s.awaitPods()
			scenario(s)
			if s.server.Running() {
				peak, err := memory(s.server.PID(), peakResident)
				must(t, err)
				if t.Logf("peak memory: %s", mebibytes(peak)); peak > memoryLimit {
					t.Error("that is over the limit")
				}
			}
		})
	}
}

var podReader = rbacv1.PolicyRule{APIGroups: []string{"metrics.k8s.io"}, Resources: []string{"pods"}, Verbs: []string{"list"}}

type stress struct {
	*testing.T
	*cluster
	server *testbed.Server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *stress) await(within time.Duration, check func(context.Context) error) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), within)
	defer cancel()
	must(s.T, testbed.Await(ctx, check))
}

// direct is a client that goes straight to the pod, as the given user. The administrator would be exempt from the library's limit.
func (s *stress) direct(user, userAgent string) *client {
	config := rest.CopyConfig(s.server.Config)
	config.Impersonate.UserName = user
	c, err := newClient(config, userAgent)
	must(s.T, err)
	return c
}

func (s *stress) awaitPods() {
	must(s.T, s.bed.Grant(s.Context(), "reader", metav1.NamespaceAll, "reader", podReader))
	must(s.T, s.bed.Grant(s.Context(), "autoscaler", metav1.NamespaceAll, "reader", podReader))
	reader := s.direct("reader", controllerAgent)
	s.await(time.Minute, func(ctx context.Context) error {
		_, err := expectPods(ctx, reader, podsPath, s.pods())
		return err
	})
	must(s.T, s.server.AwaitReady(s.Context()))
}

func (s *stress) lists() {
	const metadata = ";as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"
	for _, ask := range []struct {
		userAgent string
		format    format
	}{{kubectlAgent, tableFormat}, {"curl/8.5.0", jsonFormat}, {kubectlAgent, "application/yaml"}, {kubectlAgent, protobufFormat + metadata}} {
		c, count := s.direct("reader", ask.userAgent), 20
		if testing.Short() && ask.format == "application/yaml" {
			count = 3
		}
		var lists errgroup.Group
		for range count {
			lists.Go(func() error {
				var body bytes.Buffer
				err := c.read(s.Context(), podsPath, ask.format, &body)
				if listed := bytes.Count(body.Bytes(), []byte("pod-template-hash")); err == nil && listed != s.pods() {
					return fmt.Errorf("%s lists %d pods", ask.format, listed)
				}
				return err
			})
		}
		must(s.T, lists.Wait())
	}
}

// openList asks for all pods in the longest format, and reads no more than the header.
func (s *stress) openList(ctx context.Context, c *client) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.host+podsPath+"?pretty=true&includeObject=Object", nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": {string(tableFormat)}, "Accept-Encoding": {"identity"}}
	return c.http.Do(request)
}

func (s *stress) stalledReaders() {
	http1 := rest.CopyConfig(s.server.Config)
	http1.Impersonate.UserName, http1.NextProtos = "reader", []string{"http/1.1"}
	overHTTP1, err := newClient(http1, kubectlAgent)
	must(s.T, err)
	overHTTP2, autoscaler := s.direct("reader", kubectlAgent), s.direct("autoscaler", controllerAgent)

	ctx, hangUp := context.WithCancel(s.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer hangUp()
	cutOff := make(chan error, 420)
	stall := func(c *client, count int) {
		for range count {
			readers.Go(func() {
				response, err := s.openList(ctx, c)
				if err != nil {
					return
				}
				defer response.Body.Close()
				if response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
					s.Error("a 429 has no Retry-After")
				}
				if response.StatusCode == http.StatusOK && sleep(ctx, overload.StallTimeout+5*time.Second) == nil {
					_, err = io.Copy(io.Discard, response.Body)
					cutOff <- err
				}
			})
		}
	}
	stall(overHTTP1, 2)
	stall(overHTTP2, 2)
	must(s.T, sleep(ctx, time.Second)) // these four have the first turns
	stall(overHTTP2, 416)
	must(s.T, sleep(ctx, 2*time.Second))

	for began := time.Now(); len(cutOff) < 4; time.Sleep(200 * time.Millisecond) {
		_, err := expectPods(ctx, autoscaler, deploymentPath(namespaceOf(0), 0), podsPerDeployment)
		for _, err := range []error{err, s.server.Probe(ctx, "/livez"), s.server.Probe(ctx, "/readyz")} {
			must(s.T, err)
		}
		if time.Since(began) > time.Minute {
			s.Fatal("no list began")
		}
	}
	for range 4 {
		if <-cutOff == nil {
			s.Error("a reader that stalled was not cut off")
		}
	}
}

func (s *stress) shutdown() {
	const grace = 20 * time.Second // a pod's 30 s, less the chart's shutdown delay
	response, err := s.openList(s.Context(), s.direct("reader", kubectlAgent))
	must(s.T, err)
	defer response.Body.Close()
	// A node with no address is in trouble at once, and so is saved.
	nodes := s.bed.Client.CoreV1().Nodes()
	_, err = nodes.Create(s.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "late-comer"}}, metav1.CreateOptions{})
	must(s.T, err)
	defer func() { must(s.T, nodes.Delete(s.Context(), "late-comer", metav1.DeleteOptions{})) }()
	go func(body io.Reader) { // too slow to finish, and too quick to count as stalled
		for sleep(s.Context(), 4*time.Second) == nil {
			_, _ = io.CopyN(io.Discard, body, 128<<10)
		}
	}(response.Body)

	ctx, cancel := context.WithTimeout(s.Context(), grace)
	defer cancel()
	must(s.T, s.server.Terminate(ctx))
	must(s.T, s.savedState(func(text string) bool { return strings.Contains(text, "late-comer") })(s.Context()))
}

func (s *stress) setState(text []byte) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(text) // a Buffer takes everything
	must(s.T, zipper.Close())
	_, err := s.bed.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Update(s.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "holdfast-state"},
		Data:       map[string]string{"format": "1"}, BinaryData: map[string][]byte{"held.json.gz": packed.Bytes()},
	}, metav1.UpdateOptions{})
	must(s.T, err)
}

// savedState passes once the state ConfigMap unpacks to a text that is as wanted.
func (s *stress) savedState(wanted func(text string) bool) func(context.Context) error {
	return func(ctx context.Context) error {
		state, err := s.bed.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "holdfast-state", metav1.GetOptions{})
		if err != nil {
			return err
		}
		unzipped, err := gzip.NewReader(bytes.NewReader(state.BinaryData["held.json.gz"]))
		if err != nil {
			return err
		}
		text, err := io.ReadAll(unzipped)
		if err == nil && !wanted(string(text)) {
			return fmt.Errorf("the state is %.100s", text)
		}
		return err
	}
}

func (s *stress) emptyPods() {
	s.server.Kill()
	s.setState([]byte(`{"nodes":[{"name":"a","pods":[` + strings.Repeat("{},", 5_000_000) + `{}]}]}`))
	must(s.T, s.server.Start())
	s.awaitPods()
	s.await(30*time.Second, s.savedState(func(text string) bool { return text == `{"nodes":[]}` }))
}

func (s *stress) stalledKubelets() {
	var series strings.Builder
	for i := 0; series.Len() < 15<<20; i++ {
		fmt.Fprintf(&series, "container_cpu_usage_seconds_total{container=\"app\",namespace=\"other\",pod=\"%0800d\"} 1 1\n", i)
	}
	fault := kubeletsim.ReplyFault{On: []kubeletsim.Endpoint{kubeletsim.Resource}, ExtraLines: series.String(), Body: kubeletsim.Stalled}
	for _, kubelet := range s.kubelets {
		kubelet.SetFaults(kubeletsim.Faults{Replies: []kubeletsim.ReplyFault{fault}})
		defer kubelet.Heal()
	}
	must(s.T, sleep(s.Context(), resolution+5*time.Second))
	s.awaitPods()
}

// hugeCores has 20 exporters list 8,000 cores whose names have 1,800 digits. That is 14 MiB, just under the size limit.
func (s *stress) hugeCores() {
	const exporters, memoryBound = 20, 200 << 20
	var body bytes.Buffer
	for core := range 8000 {
		fmt.Fprintf(&body, "node_cpu_seconds_total{cpu=\"%01800d\",mode=\"idle\"} 3600\n", core)
	}
	var answers atomic.Int64
	for n := range exporters {
		must(s.T, s.kubelets[n*2].ServeAsExporter(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(body.Bytes())
			answers.Add(1)
		})))
	}
	s.server.Kill()
	s.server.Args = s.bed.ExporterFlags()
	must(s.T, s.bed.StartServer(s.Context(), s.server))
	s.Cleanup(s.server.Kill)
	s.awaitPods()
	s.await(time.Minute, func(context.Context) error {
		if got := answers.Load(); got < exporters {
			return fmt.Errorf("%d exporters have answered", got)
		}
		return nil
	})
	peak, err := memory(s.server.PID(), peakResident)
	if must(s.T, err); peak > memoryBound {
		s.Errorf("peak memory is %s", mebibytes(peak))
	}
}

func (s *stress) pause() {
	events := func() int {
		list, err := s.bed.Client.CoreV1().Events(metav1.NamespaceDefault).List(s.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
		must(s.T, err)
		return len(list.Items)
	}
	before := events()
	must(s.T, s.server.Pause(time.Minute))
	must(s.T, sleep(s.Context(), 3*resolution))
	s.awaitPods()
	said := slices.DeleteFunc(s.server.Log(), func(line string) bool { return !strings.Contains(line, "holdfast was paused") })
	if blamed := events() - before; blamed != 0 || len(said) != 1 {
		s.Errorf("%d nodes were blamed, and the log has %q", blamed, said)
	}
}
