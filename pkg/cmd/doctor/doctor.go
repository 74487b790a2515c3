// Package doctor finds out, from outside and through kube-apiserver alone, why
// the metrics API or some of its values are missing or stale.
//
// It reports what holdfast and the HPA say of themselves, and works out little of its own. Advice to
// restart or delete something needs evidence against that thing, and Healthy needs evidence too.
package doctor

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	// examinationTimeout bounds a whole run. What is left by then is reported as unknown.
	examinationTimeout    = 2 * time.Minute
	maxConcurrentRequests = 16
)

// examination is one run of the doctor.
type examination struct {
	Subject
	client *client.Client
	report *Report
	// group is the one through which holdfast is asked, and server is what answers there.
	group  schema.GroupVersion
	server server
}

// isBeside reports whether the HPA's CPU and memory come from another server.
func (e *examination) isBeside() bool { return e.group != holdfast.Standard }

// Subject says what to examine. The zero Subject is every node and every autoscaler.
type Subject struct {
	// At most one of these is set.
	Node, NodeSelector, Pod, Autoscaler string
	// Namespace is that of the pod or the autoscaler.
	Namespace string
	// SkipWorkloads leaves workloads and autoscalers out of an examination of nodes.
	SkipWorkloads bool
}

// Examine checks the path to the metrics API, and then the named node, or every
// node if the name is empty. The error is for an unusable configuration only:
// whatever goes wrong in the cluster is part of the report.
func Examine(ctx context.Context, config *rest.Config, node string) (*Report, error) {
	return ExamineSubject(ctx, config, Subject{Node: node})
}

// ExamineSubject is Examine for any subject.
func ExamineSubject(ctx context.Context, config *rest.Config, subject Subject) (*Report, error) {
	c, err := client.New(config, "doctor", nil)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, examinationTimeout)
	defer cancel()

	e := &examination{Subject: subject, client: c, report: &Report{Time: time.Now().UTC().Truncate(time.Second)}}
	e.group, _ = c.FindGroup(ctx) // checkAPIs finds out why holdfast does not answer.
	e.checkAPIs(ctx)
	switch {
	case e.server == serverUnknown:
	case e.Autoscaler != "":
		e.checkAutoscaler(ctx)
	case e.Pod != "":
		e.checkPod(ctx)
	case e.Node != "":
		e.checkNode(ctx)
	default:
		e.checkNodes(ctx)
	}
	e.report.Verdict = e.report.verdict()
	return e.report, nil
}

func (e *examination) metricsQuery(resource string) client.Query {
	return client.Query{Group: e.group.Group, Version: e.group.Version, Resource: resource}
}

func (e *examination) pass(subject, detail string) {
	e.report.Checks = append(e.report.Checks, Check{Subject: subject, Verdict: Healthy, Detail: detail})
}

func (e *examination) fail(subject, detail, fix string) {
	e.report.Checks = append(e.report.Checks, Check{Subject: subject, Verdict: Degraded, Detail: detail, Fix: fix})
}

func (e *examination) cannotTell(subject, detail, fix string) {
	e.report.Checks = append(e.report.Checks, Check{Subject: subject, Verdict: Unknown, Detail: detail, Fix: fix})
}

func (e *examination) hint(text string) { e.report.Hints = append(e.report.Hints, text) }

// unread records a check that could not be made, because reading failed.
func (e *examination) unread(subject string, err error) {
	e.cannotTell(subject, err.Error(), fixForRead(err))
}

// unanswered is unread for holdfast's own API.
func (e *examination) unanswered(subject string, err error) {
	if isServersFault(err) {
		e.fail(subject, err.Error(), "Check that holdfast is installed and running, and that kube-apiserver can reach it.")
	} else {
		e.unread(subject, err)
	}
}

// skipped is unread for something that the verdict does not need. It is silent if the thing does not exist.
func (e *examination) skipped(what string, err error) {
	if !isNotFound(err) {
		e.hint("doctor could not read " + what + ". " + fixForRead(err))
	}
}

func fixForRead(err error) string {
	if client.Status(err) == http.StatusForbidden {
		return client.Fix(err) + " The chart's ClusterRole holdfast-doctor grants all that doctor reads."
	}
	return client.Fix(err)
}

func isNotFound(err error) bool { return client.Status(err) == http.StatusNotFound }

// isServersFault holds for an error status that is not about the caller, and so is what every client gets.
func isServersFault(err error) bool {
	return isNotFound(err) || client.Status(err) >= http.StatusInternalServerError
}
