package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // A kubeconfig that works for kubectl should work here.
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-metrics/holdfast/pkg/doctor"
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
	loading   *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	output    string
}

func newDoctorCommand() *cobra.Command {
	options := &doctorOptions{loading: clientcmd.NewDefaultClientConfigLoadingRules()}
	command := &cobra.Command{
		Use:   "doctor [NODE]",
		Short: "Say why metrics are missing or stale, and how to fix it",
		Long: `Check the APIService, its Service and the pods behind it, then every node that is
not in good order, and print each cause with its fix. With NODE, show that node in full.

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
	flags.StringVar(&options.loading.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	connection := clientcmd.RecommendedConfigOverrideFlags("")
	connection.ClusterOverrideFlags.APIServer.ShortName = "s"
	connection.ContextOverrideFlags.Namespace = clientcmd.FlagInfo{} // The APIService says where to look.
	connection.Timeout.Description = "How long to wait for one request, such as 30s; 0 means 15s"
	clientcmd.BindOverrideFlags(&options.overrides, flags, connection)
	return command
}

func (o *doctorOptions) run(command *cobra.Command, args []string) error {
	if o.output != "text" && o.output != "json" {
		return cannotTell(fmt.Errorf("--output must be text or json, not %q", o.output))
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(o.loading, &o.overrides).ClientConfig()
	if err != nil {
		return cannotTell(fmt.Errorf("loading the kubeconfig: %w", err))
	}
	var node string
	if len(args) > 0 {
		node = args[0]
	}

	report, err := doctor.Examine(command.Context(), config, node)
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

func (o *doctorOptions) print(out io.Writer, report *doctor.Report) error {
	if o.output == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	_, err := io.WriteString(out, report.Text())
	return err
}
