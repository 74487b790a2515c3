// Package doctor finds out, from outside and through kube-apiserver alone, why
// the metrics API or some of its values are missing or stale.
package doctor

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
)

// examinationTimeout bounds a whole run. What is left by then is reported as unknown.
const examinationTimeout = 2 * time.Minute

// examination is one run of the doctor.
type examination struct {
	client *client
	report *Report
}

// Examine checks the path to the metrics API, and then the named node, or every
// node if the name is empty. The error is for an unusable configuration only:
// whatever goes wrong in the cluster is part of the report.
func Examine(ctx context.Context, config *rest.Config, node string) (*Report, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	defer client.close()
	ctx, cancel := context.WithTimeout(ctx, examinationTimeout)
	defer cancel()

	e := &examination{client: client, report: &Report{Time: time.Now().UTC().Truncate(time.Second)}}
	e.run(ctx, node)
	e.report.Verdict = e.report.verdict()
	return e.report, nil
}

func (e *examination) run(ctx context.Context, node string) {
	if !e.checkRegistration(ctx) {
		return
	}
	server := e.checkServer(ctx)
	switch {
	case server == serverDown:
	case node == "":
		e.checkNodes(ctx, server)
	case server == serverHoldfast:
		e.checkNode(ctx, node)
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
