// Package top prints what kubectl top does, and the marks that kubectl top cannot show.
package top

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1"

	"github.com/holdfast-metrics/holdfast/internal/serve/apigroup"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Options are kubectl top's flags, and OnlyStale.
type Options struct {
	// Namespace is empty for all.
	Namespace, Name              string
	LabelSelector, FieldSelector string
	// SortBy is "cpu", "memory", or empty for the name.
	SortBy string

	NoHeaders, ShowSwap, OnlyStale, OfCapacity, Containers, Sum bool
}

// Client reads from whichever group holdfast serves.
type Client struct {
	core  *corev1client.CoreV1Client
	group schema.GroupVersion
	notes io.Writer
}

// Connect returns a client that writes the server's warnings, and its own remarks, to notes.
func Connect(ctx context.Context, config *rest.Config, notes io.Writer) (*Client, error) {
	config = rest.CopyConfig(config)
	// The product name makes this an interactive client, which gets the pods that controllers no longer get.
	config.UserAgent, config.Timeout, config.QPS = "holdfast/top", cmp.Or(config.Timeout, 15*time.Second), -1
	config.WarningHandler = rest.NewWarningWriter(notes, rest.WarningWriterOptions{Deduplicate: true})
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{core: core, group: apigroup.Find(ctx, core.RESTClient()), notes: notes}, nil
}

// entry is one node or pod. One that has no value has no usage.
type entry struct {
	metav1.ObjectMeta `json:"metadata"`
	Usage             corev1.ResourceList          `json:"usage"`
	Containers        []metricsv1.ContainerMetrics `json:"containers"`

	// marks are the cells AGE, SOURCE and STATUS.
	marks   []string
	isFresh bool
}

func missing(meta metav1.ObjectMeta) *entry {
	return &entry{ObjectMeta: meta, marks: []string{unknown, "<none>", string(sample.StateMissing)}}
}

// listOptions selects by name too, so that a name is no special case.
func (o Options) listOptions(more ...string) metav1.ListOptions {
	if o.Name != "" {
		more = append(more, fields.OneTermEqualSelector("metadata.name", o.Name).String())
	}
	if o.FieldSelector != "" {
		more = append(more, o.FieldSelector)
	}
	return metav1.ListOptions{LabelSelector: o.LabelSelector, FieldSelector: strings.Join(more, ","), Limit: 2000}
}

// list returns the entries of a table with whole objects, or of a list of metadata, page by page.
func (c *Client) list(ctx context.Context, path, accept string, options metav1.ListOptions, resource, namespace string) (entries []*entry, _ error) {
	for {
		result := c.core.RESTClient().Get().AbsPath(path).NamespaceIfScoped(namespace, namespace != "").Resource(resource).
			VersionedParams(&options, scheme.ParameterCodec).Param("includeObject", "Object").SetHeader("Accept", accept).Do(ctx)
		if err := result.Error(); err != nil {
			return nil, err
		}
		body, _ := result.Raw() // its error is the one above
		var p page
		if err := json.Unmarshal(body, &p); err != nil {
			return nil, fmt.Errorf("unreadable answer: %w", err)
		}
		entries = append(entries, p.entries()...)
		if options.Continue = p.Metadata.Continue; options.Continue == "" {
			return entries, nil
		}
	}
}

type page struct {
	Metadata metav1.ListMeta                `json:"metadata"`
	Items    []metav1.PartialObjectMetadata `json:"items"`
	Columns  []metav1.TableColumnDefinition `json:"columnDefinitions"`
	Rows     []struct {
		Cells  []string `json:"cells"`
		Object *entry   `json:"object"`
	} `json:"rows"`
}

func (p *page) entries() (entries []*entry) {
	for _, item := range p.Items {
		entries = append(entries, missing(item.ObjectMeta))
	}
	for _, row := range p.Rows {
		e := cmp.Or(row.Object, &entry{})
		for _, column := range []string{"Age", "Source", "Status"} {
			at, cell := slices.IndexFunc(p.Columns, func(c metav1.TableColumnDefinition) bool { return c.Name == column }), unknown
			if at >= 0 && at < len(row.Cells) {
				cell = row.Cells[at]
			}
			e.marks = append(e.marks, cell)
		}
		e.isFresh = e.Annotations[sample.AnnotationStale] == ""
		entries = append(entries, e)
	}
	return entries
}

// values returns what holdfast serves.
func (c *Client) values(ctx context.Context, o Options, resource, namespace string) ([]*entry, error) {
	if !apigroup.IsHoldfast(ctx, c.core.RESTClient(), c.group) {
		return nil, errors.New("holdfast does not answer for " + c.group.String() + ": run holdfast doctor to see why")
	}
	return c.list(ctx, apigroup.Path(c.group), "application/json;as=Table;v=v1;g=meta.k8s.io", o.listOptions(), resource, namespace)
}
