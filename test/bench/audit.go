package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"
)

// The accounts, in kube-system, whose requests kube-apiserver logs.
const holdfastAccount, doctorAccount = "holdfast", "doctor"

// auditPolicy leaves out access reviews. Any aggregated server makes one for each query of the HPA.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
- level: None
  resources: [{group: authorization.k8s.io, resources: [subjectaccessreviews]}]
- level: Metadata
  users: ["system:serviceaccount:kube-system:` + holdfastAccount + `", "system:serviceaccount:kube-system:` + doctorAccount + `"]
`

func (c *cluster) auditLog() string { return filepath.Join(c.bed.Dir, "audit.log") }

// turnOnAudit must run before kube-apiserver starts.
func (c *cluster) turnOnAudit() error {
	policy := filepath.Join(c.bed.Dir, "audit-policy.yaml")
	c.bed.APIServerArgs = append(c.bed.APIServerArgs, "--audit-policy-file="+policy, "--audit-log-path="+c.auditLog())
	return os.WriteFile(policy, []byte(auditPolicy), 0o600)
}

// traffic is the requests that kube-apiserver got from one account in a span of time.
type traffic struct {
	requests int
	wall     time.Duration
}

func (t traffic) perSecond() float64 { return float64(t.requests) / t.wall.Seconds() }

func (c *cluster) trafficDuring(ctx context.Context, account string, work ...phase) (traffic, error) {
	count := func() (int, error) {
		log, err := os.ReadFile(c.auditLog())
		return bytes.Count(log, []byte(`"username":"system:serviceaccount:kube-system:`+account+`"`)), err
	}
	before, err := count()
	if err != nil {
		return traffic{}, err
	}
	began := time.Now()
	if err := inOrder(ctx, work...); err != nil {
		return traffic{}, err
	}
	after, err := count()
	return traffic{after - before, time.Since(began)}, err
}
