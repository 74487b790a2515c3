package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
)

// peakOfTop returns the peak memory, in bytes, of printing all pods in a format.
func (t *trial) peakOfTop(ctx context.Context, format string) (peak float64, err error) {
	t.progress("top pods -A -o %s", format)
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, t.bed.Holdfast(), "top", "pods", "-A", "-o", format)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + t.bed.Kubeconfig, "HOME=" + t.bed.Dir}, &output, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	// The peak that wait(2) reports is at least this process's own, which the child began as.
	// So the child's is read until it has exited, and has none.
	for {
		size, err := memory(cmd.Process.Pid, peakResident)
		if err != nil {
			break
		}
		peak = size
		time.Sleep(5 * time.Millisecond)
	}
	if err := cmd.Wait(); err != nil {
		return 0, fmt.Errorf("top -o %s: %w", format, err)
	}
	if last := t.pod(t.pods()-1, 0).Name; !bytes.Contains(output.Bytes(), []byte(last)) {
		return 0, fmt.Errorf("top -o %s has left out pod %s", format, last)
	}
	return peak, nil
}

// trafficOfDoctor examines a node that is wedged, under an account that may read everything.
func (t *trial) trafficOfDoctor(ctx context.Context, node string) (traffic, error) {
	t.progress("doctor %s", node)
	token, err := t.createAccount(ctx, doctorAccount)
	if err != nil {
		return traffic{}, err
	}
	readAll := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}
	if err := t.bed.Grant(ctx, serviceaccount.MakeUsername(metav1.NamespaceSystem, doctorAccount), metav1.NamespaceAll, doctorAccount, readAll); err != nil {
		return traffic{}, err
	}
	return t.trafficDuring(ctx, doctorAccount, func(ctx context.Context) error {
		output, err := t.bed.Run(ctx, t.bed.Holdfast(), "doctor", node, "--kubeconfig="+os.DevNull,
			"--server="+t.bed.Config.Host, "--certificate-authority="+t.bed.Config.CAFile, "--token="+token)
		if output.ExitCode != 1 || !strings.Contains(output.Stdout, node) {
			return fmt.Errorf("doctor has not found the node's trouble: status %d, %w", output.ExitCode, err)
		}
		return nil
	})
}
