package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/doctor"
)

// doctorExit ends the process with a verdict's exit status. It has no text when
// the report has said everything.
type doctorExit struct {
	verdict doctor.Verdict
	text    string
}

func (e doctorExit) Error() string { return e.text }
func (e doctorExit) ExitCode() int { return e.verdict.ExitCode() }

// cannotTell keeps a mistake in the call from passing for a degraded cluster.
func cannotTell(err error) error {
	if err == nil {
		return nil
	}
	return doctorExit{verdict: doctor.Unknown, text: err.Error()}
}

type doctorOptions struct {
	connection       *client.Connection
	output, selector string
	wait             time.Duration
	skipWorkloads    bool
}

func newDoctorCommand() *cobra.Command {
	options := &doctorOptions{}
	command := &cobra.Command{
		Use:   "doctor [NODE | hpa/NAME | pod/NAME]",
		Short: "Say why metrics are missing or stale, what that costs, and how to fix it",
		Long: `Check each metrics API and holdfast's pods, then every node that is not in good order.
Print each cause with its fix, and the workloads and autoscalers that it affects.
List the HPAs that are stuck, and those that a wedged node would stall.

With NODE, show that node in full, with its recent usage and outages.
With pod/NAME, say why that pod has no fresh value.
With hpa/NAME, say what holds that HPA back, and print the patch that keeps it scaling through a wedge.

The exit status is 0 if all is healthy, 1 if something is degraded, and 2 if doctor cannot tell.`,
		Args: func(command *cobra.Command, args []string) error {
			return cannotTell(cobra.MaximumNArgs(1)(command, args))
		},
		RunE:          options.run,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return cannotTell(err) })

	flags := command.Flags()
	flags.StringVarP(&options.output, "output", "o", "text", "Output format: text or json")
	flags.StringVarP(&options.selector, "selector", "l", "", "Label selector for the nodes to examine")
	flags.DurationVar(&options.wait, "wait", 0, "Keep examining for this long, until the verdict is Healthy")
	flags.BoolVar(&options.skipWorkloads, "skip-workloads", false, "Leave out workloads and autoscalers, so that only the metrics APIs and the nodes decide the verdict")
	options.connection = client.NewConnection(command)
	client.CompleteFlag(command, "output", client.OneOf("text", "json"))
	command.ValidArgsFunction = client.FirstArgument(options.connection.CompleteNames(client.Nodes))
	return command
}

func (o *doctorOptions) run(command *cobra.Command, args []string) error {
	if o.output != "text" && o.output != "json" {
		return cannotTell(fmt.Errorf("--output must be text or json, not %q", o.output))
	}
	subject, err := o.subject(args)
	if err != nil {
		return cannotTell(err)
	}
	config, namespace, err := o.connection.Load()
	if err != nil {
		return cannotTell(err)
	}
	subject.Namespace, subject.SkipWorkloads = namespace, o.skipWorkloads

	var report *doctor.Report
	deadline := time.Now().Add(o.wait)
	err = wait.PollUntilContextCancel(command.Context(), 2*time.Second, true, func(ctx context.Context) (done bool, err error) {
		report, err = doctor.ExamineSubject(ctx, config, subject)
		return err == nil && (report.Verdict == doctor.Healthy || !time.Now().Before(deadline)), err
	})
	if err != nil {
		return cannotTell(err)
	}
	if err := o.print(command.OutOrStdout(), report); err != nil {
		return cannotTell(err)
	}
	if report.Verdict != doctor.Healthy {
		return doctorExit{verdict: report.Verdict}
	}
	return nil
}

func (o *doctorOptions) subject(args []string) (doctor.Subject, error) {
	if len(args) == 0 {
		if _, err := labels.Parse(o.selector); err != nil {
			return doctor.Subject{}, fmt.Errorf("--selector must be a label selector such as pool=batch: %w", err)
		}
		return doctor.Subject{NodeSelector: o.selector}, nil
	}
	kind, name, hasKind := strings.Cut(args[0], "/")
	isOneOf := func(kinds ...string) bool {
		return name != "" && slices.Contains(kinds, strings.TrimSuffix(strings.ToLower(kind), ".autoscaling"))
	}
	switch {
	case o.selector != "":
		return doctor.Subject{}, errors.New("give either a name or --selector")
	case !hasKind:
		return doctor.Subject{Node: args[0]}, nil
	case isOneOf("node", "nodes", "no"):
		return doctor.Subject{Node: name}, nil
	case isOneOf("pod", "pods", "po"):
		return doctor.Subject{Pod: name}, nil
	case isOneOf("hpa", "horizontalpodautoscaler", "horizontalpodautoscalers"):
		return doctor.Subject{Autoscaler: name}, nil
	default:
		return doctor.Subject{}, fmt.Errorf("doctor takes NODE, pod/NAME or hpa/NAME, not %q", args[0])
	}
}

// showsUTF8 reports whether the output is a terminal whose locale says so.
func showsUTF8(out io.Writer) bool {
	file, isFile := out.(*os.File)
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return isFile && term.IsTerminal(int(file.Fd())) && strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8")
}

func (o *doctorOptions) print(out io.Writer, report *doctor.Report) error {
	if o.output == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	text := report.Text
	if showsUTF8(out) {
		text = report.TextForUTF8
	}
	_, err := io.WriteString(out, text())
	return err
}
