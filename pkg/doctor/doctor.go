// Package doctor finds out, from outside and through kube-apiserver alone, why
// the metrics API or some of its values are missing or stale.
package doctor

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/internal/serve/apigroup"
)

// examinationTimeout bounds a whole run. What is left by then is reported as unknown.
const examinationTimeout = 2 * time.Minute

// examination is one run of the doctor.
type examination struct {
	client *client
	report *Report
	// group is the one through which holdfast is asked.
	group schema.GroupVersion
}

func (e *examination) isBeside() bool { return e.group == apigroup.Own }

// Subject says what to examine. The zero Subject is every node.
type Subject struct {
	// At most one of these is set.
	Node, NodeSelector, Pod, Autoscaler string
	// Namespace is that of the pod or the autoscaler.
	Namespace string
}

// Examine checks the path to the metrics API, and then the named node, or every
// node if the name is empty. The error is for an unusable configuration only:
// whatever goes wrong in the cluster is part of the report.
func Examine(ctx context.Context, config *rest.Config, node string) (*Report, error) {
	return ExamineSubject(ctx, config, Subject{Node: node})
}

// ExamineSubject is Examine for any subject.
func ExamineSubject(ctx context.Context, config *rest.Config, subject Subject) (*Report, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	defer client.close()
	ctx, cancel := context.WithTimeout(ctx, examinationTimeout)
	defer cancel()

	e := &examination{client: client, report: &Report{Time: time.Now().UTC().Truncate(time.Second)}}
	e.group = apigroup.Find(ctx, client.rest)
	e.run(ctx, subject)
	e.report.Verdict = e.report.verdict()
	return e.report, nil
}

func (e *examination) run(ctx context.Context, subject Subject) {
	if !e.checkRegistration(ctx) {
		return
	}
	server := e.checkServer(ctx)
	switch {
	case server == serverDown:
	case subject.Autoscaler != "":
		e.checkAutoscaler(ctx, subject.Namespace, subject.Autoscaler, server)
	case subject.Pod != "":
		e.checkPod(ctx, subject.Namespace, subject.Pod, server)
	case subject.Node == "":
		e.checkNodes(ctx, subject.NodeSelector, server)
	case server == serverHoldfast:
		e.checkNode(ctx, subject.Node)
	}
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

// unread records a check that could not be made, because reading failed.
func (e *examination) unread(subject string, err *readError) {
	e.cannotTell(subject, err.detail(), err.fix())
}

// skipped is unread for something that the verdict does not need. It is silent if the thing does not exist.
func (e *examination) skipped(what string, err *readError) {
	if err.status() != http.StatusNotFound {
		e.report.Hints = append(e.report.Hints, "doctor could not read "+what+". "+err.fix())
	}
}
