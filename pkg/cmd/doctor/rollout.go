package doctor

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	// longestStart is well past holdfast's start in the largest clusters, and short of Helm's five minutes.
	longestStart = 3 * time.Minute
	// logTimeout is short, because a log comes through a kubelet, which may be the very thing that hangs.
	logTimeout = 5 * time.Second
)

// hasStalled tells an unready pod that will not get there from one that is merely starting or ending.
func hasStalled(pod *corev1.Pod, now time.Time) bool {
	failing := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		waiting := c.State.Waiting
		return c.State.Terminated != nil || waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
	})
	since := cmp.Or(condition(pod, corev1.PodReady).LastTransitionTime, pod.CreationTimestamp)
	return pod.DeletionTimestamp == nil && (failing || !since.IsZero() && now.Sub(since.Time) >= longestStart)
}

// These match what a replica logs when it stays unready, in the text format and in JSON.
var (
	// unreadyLine captures the error, which is only for quoting.
	unreadyLine = regexp.MustCompile(`.*has no fresh value: ((?:[^"\\]|\\.)*).*`)
	// causeField is missing from the line in older releases.
	causeField = regexp.MustCompile(`\bcause"?[=:]"(\w+)"`)
)

// whyNoValue returns what a running pod last logged of why it stays unready. Both are empty if it has logged nothing.
func (e *examination) whyNoValue(ctx context.Context, pod *corev1.Pod) (words string, cause holdfast.Cause) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	q := client.Query{Version: "v1", Namespace: pod.Namespace, Resource: "pods", Name: pod.Name, Subresource: "log"}
	request := e.client.Request(q).Param("tailLines", "200")
	if len(pod.Spec.Containers) > 0 {
		request.Param("container", pod.Spec.Containers[0].Name)
	}
	log, err := request.DoRaw(ctx)
	if client.Status(err) == http.StatusForbidden {
		e.hint("With " + q.Permission() + ", doctor would say why " + printable(pod.Name) + " is unready.")
	}
	lines := unreadyLine.FindAllSubmatch(log, -1)
	if err != nil || len(lines) == 0 {
		return "", ""
	}
	last := lines[len(lines)-1]
	if field := causeField.FindSubmatch(last[0]); field != nil {
		cause = holdfast.Cause(field[1])
	}
	return strings.ReplaceAll(string(last[1]), `\\`, `\`), cause
}

// checkDeployments finds a rollout that has stalled before it could make a pod, as under a quota.
func (e *examination) checkDeployments(ctx context.Context, namespace, selector string) {
	deployments, err := client.List[appsv1.Deployment](ctx, e.client, client.Query{Group: "apps", Version: "v1", Namespace: namespace, Resource: "deployments", Labels: selector})
	if err != nil {
		e.skipped("the server's Deployment", err)
	}
	for _, deployment := range deployments {
		for _, c := range deployment.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				e.fail("Rollout", printable("stalled, because no pod can be made: "+c.Message), "Mend that, or roll back.")
			}
		}
	}
}
