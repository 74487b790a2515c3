package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// measureFetching takes the figures of the program in floor/, which asks each node for its primary source.
func (t *trial) measureFetching(ctx context.Context) error {
	var urls strings.Builder
	for n, kubelet := range t.kubelets {
		primary := source.Of(source.Resource)
		if isWindows(n) {
			primary = source.Of(source.Summary)
		}
		fmt.Fprintf(&urls, "https://%s%s?%s\n", kubelet.Address, primary.Path, primary.Query)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(t.bed.Root(), "bin", "floor"), "-ca="+t.bed.Config.CAFile, fmt.Sprint("-resolution=", resolution))
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{}, strings.NewReader(urls.String()), os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	t.progress("starting")
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // It never ends by itself.
	t.pid = cmd.Process.Pid
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return fmt.Errorf("waiting for its first round: %w", err)
	}
	t.figures.startUp = time.Since(began).Seconds()
	return inOrder(ctx, t.noteStartCPU, t.idle, t.notePeak)
}
