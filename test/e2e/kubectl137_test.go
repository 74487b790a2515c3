//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/kubectl/pkg/cmd/top"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// kubectl137 is the name under which the test binary is kubectl 1.37's top, the first that asks
// for metrics.k8s.io/v1. The test bed's own kubectl is older. The name also opens the User-Agent.
const kubectl137 = "kubectl.1.37"

func runKubectl137Top() {
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	flags := genericclioptions.NewConfigFlags(true)
	command := top.NewCmdTop(cmdutil.NewFactory(flags), streams)
	flags.AddFlags(command.PersistentFlags())
	cmdutil.CheckErr(command.Execute())
}

// top137 returns the path of a program that is "kubectl top" of 1.37.
func (f *fixture) top137() string {
	f.t.Helper()
	self, err := os.Executable()
	must(f.t, err)
	program := filepath.Join(f.t.TempDir(), kubectl137)
	must(f.t, os.Symlink(self, program))
	return program
}

// inTop137 passes if the row of a node, in kubectl 1.37's top, begins with the words.
func (f *fixture) inTop137(node, words string) check {
	f.t.Helper()
	program := f.top137()
	return func(ctx context.Context) error {
		// kubectl would keep discovery for six hours.
		out, err := f.bed.Run(ctx, program, "nodes", "--cache-dir="+f.t.TempDir())
		if err == nil && !strings.HasPrefix(strings.Join(rows(out.Stdout)[node], " "), words) {
			return fmt.Errorf("the row of %s does not begin with %q:\n%s", node, words, out.Stdout)
		}
		return err
	}
}
