package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Output is what a command left behind.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// Kubectl runs kubectl as Run does.
func (b *Bed) Kubectl(ctx context.Context, args ...string) (Output, error) {
	return b.Run(ctx, b.KubectlPath, args...)
}

// Run runs a client as the cluster's administrator, with Dir as its PATH, where
// kubectl finds plugins. A status other than 0 is an error, which quotes the output.
func (b *Bed) Run(ctx context.Context, program string, args ...string) (Output, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(b.environment(), "KUBECONFIG="+b.Kubeconfig, "PATH="+b.Dir)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &stdout, &stderr, childAttributes()
	err := cmd.Run()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(program), strings.Join(args, " "), err, &stdout, &stderr)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, err
}

// Holdfast returns the path of the binary that `make build` gives.
func (b *Bed) Holdfast() string { return filepath.Join(b.root, "bin", "holdfast") }

const toolScript = "hack/tool.sh"

// Root is the repository's folder.
func (b *Bed) Root() string { return b.root }

// StartTool runs a program that hack/tool.sh knows, until the bed stops. It is given a free port to listen on.
func (b *Bed) StartTool(ctx context.Context, name string, args func(address string) []string) (address string, err error) {
	port, err := freePort()
	if err == nil {
		_, err = b.startTool(ctx, name, args(loopback(port))...)
	}
	return loopback(port), err
}

// Tool returns the path of a program, fetching it first if need be.
func (b *Bed) Tool(ctx context.Context, name string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(b.root, toolScript), name)
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", toolScript, name, err)
	}
	return strings.TrimSpace(string(path)), nil
}

func repositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, toolScript)); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("found no " + toolScript + ": run this inside holdfast's repository")
}
