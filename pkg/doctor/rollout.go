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

	"github.com/holdfast-metrics/holdfast/pkg/sample"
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

// unreadyLine matches what a replica logs when it stays unready, in the text format and in JSON.
var unreadyLine = regexp.MustCompile(`has no fresh value: ((?:[^"\\]|\\.)*)`)

// causeInLog returns why a running pod says that it stays unready, or "". It is also "" while the pod only waits for first values.
func (e *examination) causeInLog(ctx context.Context, pod *corev1.Pod) string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	q := query{version: "v1", namespace: pod.Namespace, resource: "pods", name: pod.Name, subresource: "log"}
	request := e.client.request(q).Param("tailLines", "200")
	if len(pod.Spec.Containers) > 0 {
		request.Param("container", pod.Spec.Containers[0].Name)
	}
	log, err := request.DoRaw(ctx)
	if failed := (&readError{q, err}); err != nil {
		if failed.status() == http.StatusForbidden {
			e.report.Hints = append(e.report.Hints, "With "+q.permission()+", doctor would say why "+printable(pod.Name)+" is unready.")
		}
		return ""
	}
	lines := unreadyLine.FindAllSubmatch(log, -1)
	if len(lines) == 0 {
		return ""
	}
	cause := strings.ReplaceAll(string(lines[len(lines)-1][1]), `\\`, `\`)
	if strings.Contains(cause, string(sample.CauseStarting)) {
		return ""
	}
	return cause
}

// checkDeployments finds a rollout that has stalled before it could make a pod, as under a quota.
func (e *examination) checkDeployments(ctx context.Context, namespace, selector string) {
	deployments, err := getAll[appsv1.Deployment](ctx, e.client, query{group: "apps", version: "v1", namespace: namespace, resource: "deployments", selector: selector})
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
