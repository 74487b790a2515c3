// Package doctor finds out, from outside and through kube-apiserver alone, why
// the metrics API or some of its values are missing or stale.
//
// It works in three steps: gather reads the facts, judge makes a Report of them, and print cleans and writes that.
// It reports what holdfast and the HPA say of themselves, and works out little of its own. Advice to
// restart or delete something needs evidence against that thing, and Healthy needs evidence too.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// Subject says what to examine. The zero Subject is every node and every autoscaler.
type Subject struct {
	// At most one of these is set.
	Node, NodeSelector, Pod, Autoscaler string
	// Namespace is that of the pod or the autoscaler.
	Namespace string
	// SkipWorkloads leaves workloads and autoscalers out of an examination of nodes.
	SkipWorkloads bool
}

// Options is one call of doctor.
type Options struct {
	Subject
	Output string
	Wait   time.Duration
	Out    io.Writer

	client *client.Client
}

// exit ends the process with a verdict's status. It has no text when the output has said everything.
type exit struct {
	verdict Verdict
	text    string
}

func (e exit) Error() string { return e.text }
func (e exit) ExitCode() int { return map[Verdict]int{Degraded: 1, Unknown: 2}[e.verdict] }

// NewCommand returns holdfast doctor. Its errors have the method ExitCode.
func NewCommand() *cobra.Command {
	o := &Options{}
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
		Args:          cobra.ArbitraryArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	flags, connection := command.Flags(), client.NewConnection(command)
	flags.StringVarP(&o.Output, "output", "o", "text", "Output format: text or json")
	flags.StringVarP(&o.NodeSelector, "selector", "l", "", "Label selector for the nodes to examine")
	flags.DurationVar(&o.Wait, "wait", 0, "Keep examining for this long, until the verdict is Healthy")
	flags.BoolVar(&o.SkipWorkloads, "skip-workloads", false, "Leave out workloads and autoscalers, so that only the metrics APIs and the nodes decide the verdict")
	client.CompleteFlag(command, "output", client.OneOf("text", "json"))
	command.ValidArgsFunction = client.FirstArgument(connection.CompleteNames(client.Nodes))

	// A mistake in the call must not pass for a degraded cluster.
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exit{Unknown, err.Error()} })
	command.RunE = func(command *cobra.Command, args []string) error {
		o.Out = command.OutOrStdout()
		if err := errors.Join(o.Complete(connection, args), o.Validate()); err != nil {
			return exit{Unknown, err.Error()}
		}
		return o.Run(command.Context())
	}
	return command
}

// Complete takes in the arguments and the kubeconfig.
func (o *Options) Complete(connection *client.Connection, args []string) error {
	switch resource, name := client.ParseObject(args...); {
	case len(args) == 0:
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		o.Node = args[0]
	case len(args) > 1:
		return errors.New("doctor takes at most 1 argument")
	case name != "" && resource == client.Nodes:
		o.Node = name
	case name != "" && resource == client.Pods:
		o.Pod = name
	case name != "" && resource == client.Autoscalers:
		o.Autoscaler = name
	default:
		return fmt.Errorf("doctor takes NODE, pod/NAME or hpa/NAME, not %q", strings.Join(args, " "))
	}
	config, namespace, err := connection.Load()
	if err != nil {
		return err
	}
	if o.Pod+o.Autoscaler != "" {
		o.Namespace = namespace
	}
	o.client, err = client.New(config, "doctor", nil)
	return err
}

// Validate refuses flags that are wrong, or that do not go together.
func (o *Options) Validate() error {
	switch _, err := labels.Parse(o.NodeSelector); {
	case err != nil:
		return fmt.Errorf("--selector must be a label selector such as pool=batch: %w", err)
	case o.NodeSelector != "" && o.Node+o.Pod+o.Autoscaler != "":
		return errors.New("give either a name or --selector")
	}
	return client.CheckOneOf("--output", o.Output, "text", "json")
}

// Run examines the cluster and prints the report. It returns nil only if the verdict is Healthy.
func (o *Options) Run(ctx context.Context) error {
	defer o.client.Close()
	switch verdict, err := o.printReport(ctx); {
	case err != nil:
		return exit{Unknown, err.Error()}
	case verdict != Healthy:
		return exit{verdict: verdict}
	}
	return nil
}

func (o *Options) printReport(ctx context.Context) (Verdict, error) {
	var report *Report
	deadline := time.Now().Add(o.Wait)
	err := wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		report = judge(gather(ctx, o.client, o.Subject))
		return report.Verdict == Healthy || !time.Now().Before(deadline), nil
	})
	if err != nil {
		return Unknown, err
	}
	return report.Verdict, report.print(o.Out, o.Output)
}
