package top

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// round is one reading of the cluster, and what it has found.
type round struct {
	*Options
	client *client.Client
	// wide is set if requests and limits are shown. Sorting by such a column shows them too.
	wide bool

	// rows are in the order to print. sum is nil unless it was asked for, and there are rows.
	rows []*row
	sum  *row
	// found is how many nodes or pods there were before --stale left some out.
	found int
	// missingUnknown is set if the user may not list pods.
	missingUnknown bool
	// warnings are the server's and top's own, each once.
	warnings []string
}

func (r *round) read(ctx context.Context) error {
	list := r.pods
	if r.Resource == client.Nodes {
		list = r.nodes
	}
	rows, err := list(ctx)
	if err != nil {
		return err
	}
	if len(rows) == 0 && r.Name != "" {
		return fmt.Errorf("%q is not among the %s", r.Name, r.subject())
	}
	r.arrange(rows)
	return nil
}

// HandleWarningHeader implements rest.WarningHandler.
func (r *round) HandleWarningHeader(code int, _, text string) {
	const kubernetesWarning = 299
	if code == kubernetesWarning && text != "" {
		r.warn(holdfast.Printable(text))
	}
}

func (r *round) warn(text string) {
	if !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// tolerate turns a missing permission into a warning that says what it costs. It returns any other error.
func (r *round) tolerate(err error, cost string) error {
	if client.Status(err) != http.StatusForbidden {
		return err
	}
	r.warn(client.Fix(err) + " " + cost)
	return nil
}

// query lists the nodes or pods that the options select. A name is one more field, so that it is no special case.
func (r *round) query(terms ...string) client.Query {
	terms = append(terms, fieldIs("metadata.name", r.Name), fieldIs("spec.nodeName", r.Node))
	return client.Query{Version: "v1", Namespace: r.namespace, Resource: r.Resource, Labels: r.LabelSelector, Fields: allOf(terms...), As: client.Protobuf}
}

// fieldIs selects on one field. For an empty value it is empty, and so selects everything.
func fieldIs(field, value string) string {
	if value == "" {
		return ""
	}
	return fields.OneTermEqualSelector(field, value).String()
}

func allOf(terms ...string) string {
	return strings.Join(slices.DeleteFunc(terms, func(t string) bool { return t == "" }), ",")
}

// values returns a row for each node or pod that holdfast serves.
func (r *round) values(ctx context.Context, fieldSelector string) (map[types.NamespacedName]*row, error) {
	group, err := r.client.FindGroup(ctx)
	if err != nil {
		return nil, err
	}
	rows, q := map[types.NamespacedName]*row{}, r.query(fieldSelector)
	q.Group, q.Version, q.As, q.InRows = group.Group, group.Version, client.Table, metav1.IncludeObject
	err = client.Each(ctx, r.client, q, func(m *metrics, cells client.Cells) {
		rows[types.NamespacedName{Namespace: m.Metadata.Namespace, Name: m.Metadata.Name}] = r.rowOf(m, cells)
	})
	if client.Status(err) == http.StatusForbidden && r.Resource == client.Pods && r.namespace == "" {
		return nil, fmt.Errorf("%w; name a namespace with -n", err)
	}
	return rows, err
}
