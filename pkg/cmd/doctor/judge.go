package doctor

import (
	"maps"
	"net/http"
	"slices"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// judgement makes a report of facts. It reads nothing else, not even the clock, and changes none of them.
type judgement struct {
	*facts
	report *Report
}

func judge(f *facts) *Report {
	j := judgement{f, &Report{Time: f.now, ClusterViewLostSince: f.viewLostSince()}}
	j.judgeAPIs()
	switch {
	case f.server == serverUnknown:
	case f.Pod != "":
		j.judgePod()
	case f.Autoscaler != "":
		j.judgeAutoscaler()
	case f.Node != "":
		j.judgeNode()
		j.judgeWorkloads()
	default:
		j.judgeNodes()
		j.judgeWorkloads()
	}
	if f.podMetricsErr != nil {
		j.unanswered("Pod metrics", f.podMetricsErr)
	}
	for _, resource := range slices.Sorted(maps.Keys(f.workloadErrs)) {
		j.unread("Workloads", f.workloadErrs[resource])
	}
	if f.targetsUnknown != "" {
		j.fail("Autoscaling", f.targetsUnknown, "Grant that to holdfast's service account, or read its log. Until then an HPA loses a wedged node's pods, as with metrics-server.")
	}
	j.report.Verdict = j.report.verdict()
	return j.report
}

func (j judgement) record(checks ...Check) { j.report.Checks = append(j.report.Checks, checks...) }

func (j judgement) pass(subject, detail string)      { j.record(Check{subject, Healthy, detail, ""}) }
func (j judgement) fail(subject, detail, fix string) { j.record(Check{subject, Degraded, detail, fix}) }
func (j judgement) cannotTell(subject, detail, fix string) {
	j.record(Check{subject, Unknown, detail, fix})
}

func (j judgement) hint(text string) {
	if text != "" && !slices.Contains(j.report.Hints, text) {
		j.report.Hints = append(j.report.Hints, text)
	}
}

// unread records a check that could not be made, because reading failed.
func (j judgement) unread(subject string, err error) {
	j.cannotTell(subject, err.Error(), fixForRead(err))
}

// unanswered is unread for a metrics API. kube-apiserver has accepted the user by then, so a 401 is about its own credentials.
func (j judgement) unanswered(subject string, err error) {
	switch {
	case client.Status(err) == http.StatusUnauthorized:
		j.fail(subject, err.Error(), fixFrontProxy)
	case isServersFault(err):
		j.fail(subject, err.Error(), "Check that its server is installed and running, and that kube-apiserver can reach it.")
	default:
		j.unread(subject, err)
	}
}

// skipped is unread for something that the verdict does not need. It is silent if the thing does not exist.
func (j judgement) skipped(what string, err error) {
	if err != nil && !isNotFound(err) {
		j.hint("doctor could not read " + what + ". " + fixForRead(err))
	}
}

// hasSubject reports whether the very thing that doctor was asked about could be read, and records why not.
func (j judgement) hasSubject(subject string) bool {
	if isNotFound(j.subjectErr) {
		j.cannotTell(subject, "does not exist", "Check the name, and give its namespace with -n.")
	} else if j.subjectErr != nil {
		j.unread(subject, j.subjectErr)
	}
	return j.subjectErr == nil
}

func fixForRead(err error) string {
	return client.Fix(err) + only(client.Status(err) == http.StatusForbidden, " The chart's ClusterRole holdfast-doctor grants all that doctor reads.")
}
