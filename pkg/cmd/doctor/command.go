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
	// Namespace is that of the pod or the autoscaler. For nodes it narrows the workloads, unless it is empty.
	Namespace string
	// SkipWorkloads leaves workloads and autoscalers out of an examination of nodes.
	SkipWorkloads bool
	// HPAYAML asks for the autoscalers' metrics with holdfast's custom ones added or removed, in place of a report.
	HPAYAML string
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
List the HPAs that are stuck. With -n, only that namespace's workloads are examined.

With NODE, show that node in full, with its recent usage and outages.
With pod/NAME, say why that pod has no fresh value.
With hpa/NAME, say what that HPA is given now, why, and what holds it back.

The exit status is 0 if all is healthy, 1 if something is degraded, and 2 if doctor cannot tell.`,
		Args: cobra.ArbitraryArgs,
	}
	flags, connection := command.Flags(), client.NewConnection(command)
	flags.StringVarP(&o.Output, "output", "o", "text", "Output format: text or json")
	flags.StringVarP(&o.NodeSelector, "selector", "l", "", "Label selector for the nodes to examine")
	flags.DurationVar(&o.Wait, "wait", 0, "Keep examining for this long, until the verdict is Healthy")
	flags.BoolVar(&o.SkipWorkloads, "skip-workloads", false, "Leave out workloads and autoscalers, so that only the metrics APIs and the nodes decide the verdict")
	flags.StringVar(&o.HPAYAML, "hpa-yaml", "", "Print only the YAML that would add holdfast's custom metrics to the HPAs, or remove them, and exit with 1 if there is any")
	client.CompleteFlag(command, "hpa-yaml", client.OneOf(addMirrors, removeMirrors))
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
func (o *Options) Complete(connection *client.Connection, args []string) (err error) {
	switch resource, name := client.ParseObject(args...); {
	case len(args) == 0:
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		o.Node = args[0]
	case len(args) > 2 || name == "" || resource == "" || resource == client.Namespaces:
		return fmt.Errorf("doctor takes NODE, pod/NAME or hpa/NAME, not %q", strings.Join(args, " "))
	case resource == client.Nodes:
		o.Node = name
	case resource == client.Pods:
		o.Pod = name
	default:
		o.Autoscaler = name
	}
	o.Output = strings.ToLower(o.Output)
	o.client, err = connection.Connect("doctor", nil)
	if err == nil && (o.Pod+o.Autoscaler != "" || connection.NamespaceGiven()) {
		o.Namespace = o.client.Namespace
	}
	return err
}

// Validate refuses flags that are wrong, or that do not go together.
func (o *Options) Validate() error {
	switch _, err := labels.Parse(o.NodeSelector); {
	case err != nil:
		return fmt.Errorf("--selector must be a label selector such as pool=batch: %w", err)
	case o.NodeSelector != "" && o.Node+o.Pod+o.Autoscaler != "":
		return errors.New("give either a name or --selector")
	case o.HPAYAML != "" && (o.Node+o.NodeSelector+o.Pod != "" || o.Output == "json"):
		return errors.New("--hpa-yaml goes with hpa/NAME or -n, and not with nodes, pods or -o json")
	}
	return errors.Join(client.CheckOneOf("--output", o.Output, "text", "json"), client.CheckOneOf("--hpa-yaml", o.HPAYAML, addMirrors, removeMirrors))
}

// Run examines the cluster and prints the report. It returns nil only if the verdict is Healthy.
func (o *Options) Run(ctx context.Context) error {
	defer o.client.Close()
	examine := o.printReport
	if o.HPAYAML != "" {
		examine = o.printEdits
	}
	switch verdict, err := examine(ctx); {
	case err != nil:
		return exit{Unknown, printable(err.Error(), false)}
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

// printEdits counts any edit as Degraded, so that an uninstall can stop while an HPA names a custom metric.
func (o *Options) printEdits(ctx context.Context) (Verdict, error) {
	edits, err := judgeEdits(gather(ctx, o.client, o.Subject))
	if err != nil || edits == "" {
		return Healthy, err
	}
	if o.HPAYAML == removeMirrors { // of a refused uninstall, Helm shows only this output
		edits = "# These HPAs use holdfast's custom metrics, and would never scale down without them. This takes them out:\n" + edits
	}
	_, err = io.WriteString(o.Out, printable(string(edits), true))
	return Degraded, err
}
