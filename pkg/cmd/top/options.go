package top

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	outputWide = "wide"
	outputJSON = "json"
	outputYAML = "yaml"

	byNamespace = "namespace"
	byWorkload  = "workload"
	byNode      = "node"
)

// Options are the command's flags and arguments. A field that is empty has no effect.
type Options struct {
	// Resource is client.Nodes or client.Pods.
	Resource, Name, Node         string
	LabelSelector, FieldSelector string
	Output, SortBy, GroupBy      string
	// Interval is the pause between the rounds of a watch.
	Interval time.Duration

	AllNamespaces, Containers, NoHeaders, OfCapacity, OnlyStale, Reverse, ShowSwap, Sum, Watch bool

	// Out gets the rows, and ErrOut warnings and remarks.
	Out, ErrOut io.Writer

	connection *client.Connection
	// namespace is empty for all.
	namespace string
}

// Complete reads the arguments, and brings the words of the flags into one spelling.
func (o *Options) Complete(command *cobra.Command, args []string) error {
	o.Out, o.ErrOut = command.OutOrStdout(), command.ErrOrStderr()
	if !command.HasSubCommands() {
		args = append([]string{command.Name()}, args...)
	}
	o.Resource, o.Name = client.ParseObject(args...)
	group, _ := client.ParseObject(o.GroupBy)
	o.GroupBy = strings.TrimSuffix(cmp.Or(group, strings.ToLower(o.GroupBy)), "s")
	o.Output, o.SortBy = strings.ToLower(o.Output), strings.ToLower(o.SortBy)
	switch given := command.Flags().Changed; {
	case given("node") && o.Node == "":
		return errors.New("--node needs the name of a node")
	case given("interval") && !o.Watch:
		return errors.New("--interval needs --watch")
	}
	return nil
}

// Validate names the first argument or flag that has a bad value, or that does not go with another.
func (o *Options) Validate() error {
	if _, err := labels.Parse(o.LabelSelector); err != nil {
		return fmt.Errorf("--selector must be a label selector such as app=web: %w", err)
	}
	if _, err := fields.ParseSelector(o.FieldSelector); err != nil {
		return fmt.Errorf("--field-selector must be a field selector such as spec.nodeName=win-1: %w", err)
	}
	switch {
	case o.Resource != client.Nodes && o.Resource != client.Pods:
		return errors.New("say what to show: top nodes, or top pods")
	case o.Resource == client.Nodes && (o.AllNamespaces || o.Containers || o.Sum || o.FieldSelector+o.Node+o.GroupBy != ""):
		return errors.New("a flag that is only for pods was given for nodes: see top nodes --help")
	case strings.Contains(o.Name, "/"):
		return errors.New("give at most one name, as TYPE NAME or TYPE/NAME")
	case o.Name != "" && (o.AllNamespaces || o.LabelSelector+o.FieldSelector+o.Node+o.GroupBy != ""):
		return errors.New("a name cannot be given together with a selector, --all-namespaces, --node or --group-by")
	case o.GroupBy != "" && o.Containers:
		return errors.New("--group-by adds up whole pods, so it cannot be given together with --containers")
	case o.NoHeaders && !o.isTable():
		return fmt.Errorf("--no-headers is for tables, and not for --output=%s", o.Output)
	case o.Reverse && o.SortBy == "":
		return errors.New("--reverse needs --sort-by")
	case o.Interval < time.Second:
		return fmt.Errorf("--interval must be at least 1s, not %s", o.Interval)
	}
	return cmp.Or(
		client.CheckOneOf("--output", o.Output, outputWide, outputJSON, outputYAML),
		client.CheckOneOf("--group-by", o.GroupBy, byNamespace, byWorkload, byNode),
		client.CheckOneOf("--sort-by", o.SortBy, o.sortKeys()...))
}

// isForOneNamespace is false for a question that spans namespaces by its nature, unless the user names one.
func (o *Options) isForOneNamespace() bool {
	spans := o.Node != "" || o.GroupBy == byNamespace || o.GroupBy == byNode
	return o.Resource == client.Pods && !o.AllNamespaces && (!spans || o.connection.NamespaceGiven())
}

func (o *Options) isTable() bool { return o.Output != outputJSON && o.Output != outputYAML }

func (o *Options) subject() string {
	if o.Resource == client.Pods {
		return "running pods"
	}
	return "nodes"
}
