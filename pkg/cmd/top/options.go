package top

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// Kind is what top shows.
type Kind string

// The kinds, which are also the names of their resources.
const (
	Nodes Kind = "nodes"
	Pods  Kind = "pods"
)

const (
	outputWide = "wide"
	outputJSON = "json"
	outputYAML = "yaml"

	byNamespace = "namespace"
	byWorkload  = "workload"
	byNode      = "node"

	minInterval = time.Second
)

// Outputs returns what --output takes.
func Outputs() []string { return []string{outputWide, outputJSON, outputYAML} }

// Groupings returns what --group-by takes.
func Groupings() []string { return []string{byNamespace, byWorkload, byNode} }

// Options are the command's arguments. Each field that is empty has no effect.
type Options struct {
	Kind                         Kind
	Namespace, Name, Node        string
	LabelSelector, FieldSelector string
	Output, SortBy, GroupBy      string
	// Interval is the pause between the rounds of a watch.
	Interval time.Duration

	AllNamespaces, Containers, NoHeaders, OfCapacity, OnlyStale, Reverse, ShowSwap, Sum, Watch bool
}

// Validate names the first flag that has a bad value, or that does not go with another.
func (o Options) Validate() error {
	if _, err := labels.Parse(o.LabelSelector); err != nil {
		return fmt.Errorf("--selector must be a label selector such as app=web: %w", err)
	}
	if _, err := fields.ParseSelector(o.FieldSelector); err != nil {
		return fmt.Errorf("--field-selector must be a field selector such as spec.nodeName=win-1: %w", err)
	}
	switch {
	case o.Name != "" && (o.LabelSelector != "" || o.FieldSelector != "" || o.AllNamespaces):
		return errors.New("a name cannot be given together with a selector or --all-namespaces")
	case o.Name != "" && (o.Node != "" || o.GroupBy != ""):
		return errors.New("a name cannot be given together with --node or --group-by")
	case o.GroupBy != "" && o.Containers:
		return errors.New("--group-by adds up whole pods, so it cannot be given together with --containers")
	case o.NoHeaders && !o.isTable():
		return fmt.Errorf("--no-headers is for tables, and not for --output=%s", o.Output)
	case o.Reverse && o.SortBy == "":
		return errors.New("--reverse needs --sort-by")
	case o.Watch && o.Interval < minInterval:
		return fmt.Errorf("--interval must be at least %s, not %s", minInterval, o.Interval)
	}
	return cmp.Or(oneOf("--output", o.Output, Outputs()), oneOf("--group-by", o.GroupBy, Groupings()), oneOf("--sort-by", strings.ToLower(o.SortBy), o.SortKeys()))
}

func oneOf(flag, value string, allowed []string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	last := len(allowed) - 1
	return fmt.Errorf("%s must be %s or %s, not %q", flag, strings.Join(allowed[:last], ", "), allowed[last], value)
}

// SpansNamespaces reports whether the question is about more than one namespace, unless the user names one.
func (o Options) SpansNamespaces() bool {
	return o.Node != "" || o.GroupBy == byNamespace || o.GroupBy == byNode
}

func (o Options) isTable() bool { return o.Output != outputJSON && o.Output != outputYAML }

// isWide reports whether requests and limits are shown. Sorting by such a column shows them too.
func (o Options) isWide() bool { return o.Output != "" || o.sortColumn().wide }

// fields returns the field selector. A name is part of it, so that it is no special case.
func (o Options) fields(more ...string) string {
	return joinTerms(append(more, o.FieldSelector, fieldIs("metadata.name", o.Name), fieldIs("spec.nodeName", o.Node))...)
}

// fieldIs selects on one field. For an empty value it is empty, and so selects everything.
func fieldIs(field, value string) string {
	if value == "" {
		return ""
	}
	return fields.OneTermEqualSelector(field, value).String()
}

func joinTerms(terms ...string) string {
	return strings.Join(slices.DeleteFunc(terms, func(t string) bool { return t == "" }), ",")
}
