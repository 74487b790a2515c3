//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// testHPA also shows that the chart's roles are enough for holdfast to read the HPA's targets.
func (c *cluster) testHPA(t *testing.T) {
	c.kubectl(t, "-n", workloads, "wait", "--for=jsonpath={.status.readyReplicas}=2", "--timeout=2m", "deployment/scaled")
	eventually(t, time.Minute, func() error {
		hpa, err := get[autoscalingv2.HorizontalPodAutoscaler](c, "hpa", "scaled", "-n", workloads)
		must(t, err)
		for _, metric := range hpa.Status.CurrentMetrics {
			if metric.Resource != nil && withinTenth(float64(ptr.Deref(metric.Resource.Current.AverageUtilization, 0)), 200) {
				return nil
			}
		}
		return fmt.Errorf("the HPA sees %v, want a utilisation of 200%%", hpa.Status.CurrentMetrics)
	})
	eventually(t, time.Minute, func() error {
		if pods, warnings, err := askAsHPA(t); err != nil || len(pods) != 2 {
			return errors.Join(err, fmt.Errorf("the HPA gets %d pods, want both. The warnings are %q", len(pods), warnings))
		}
		return c.targetsAre(t, home, known)
	})
}

// targets is what holdfast knows of the HPA's targets, as its gauge spells it.
type targets string

const (
	known   targets = "holdfast_hpa_targets_unknown 0"
	unknown targets = "holdfast_hpa_targets_unknown 1"
)

// targetsAre fails unless both the warning and the gauge of the holdfast in a namespace say so.
func (c *cluster) targetsAre(t *testing.T, namespace string, want targets) error {
	t.Helper()
	_, warnings, err := askAsHPA(t)
	if err != nil {
		return err
	}
	if strings.Contains(warnings, holdfast.TargetsUnknown) != (want == unknown) {
		return fmt.Errorf("want %s, but the warnings are %q", want, warnings)
	}
	address := c.kubectl(t, "-n", namespace, "get", "pod", c.onlyPod(t, namespace), "-o", "jsonpath={.status.podIP}")
	series := c.kubectl(t, "get", "--raw", "/metrics", "--server=https://"+address+":10250", "--insecure-skip-tls-verify")
	if !slices.Contains(strings.Split(series, "\n"), string(want)) {
		return fmt.Errorf("/metrics lacks the line %q", want)
	}
	return nil
}

// hpaGetsHeldPods fails unless the HPA is given its two pods though they are lost. They are over
// its target, so they cannot scale it down, and holdfast has to read the HPA and its scale to know that.
func hpaGetsHeldPods(t *testing.T) error {
	t.Helper()
	pods, warnings, err := askAsHPA(t)
	if err != nil {
		return err
	}
	isFresh := func(pod metrics.PodMetrics) bool { return unmarked(pod.ObjectMeta) == nil }
	if len(pods) != 2 || slices.ContainsFunc(pods, isFresh) {
		return fmt.Errorf("the HPA gets %v, want two marked pods. The warnings are %q", pods, warnings)
	}
	if strings.Contains(warnings, holdfast.TargetsUnknown) {
		return errors.New(warnings)
	}
	return nil
}

// askAsHPA makes the query of the HPA in testdata/workloads.yaml.
func askAsHPA(t *testing.T) (pods []metrics.PodMetrics, warnings string, _ error) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(t, err)
	var text strings.Builder
	config.UserAgent, config.WarningHandler = holdfast.AsHPA, rest.NewWarningWriter(&text, rest.WarningWriterOptions{})
	client, err := metricsclient.NewForConfig(config)
	must(t, err)
	list, err := client.PodMetricses(workloads).List(t.Context(), metav1.ListOptions{LabelSelector: "app=scaled"})
	if err != nil {
		return nil, "", err
	}
	return list.Items, text.String(), nil
}
