package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	defaultRequestTimeout = 15 * time.Second
	pageSize              = "2000"

	acceptTable    = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"
	acceptMetadata = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json"
)

// client reads JSON from kube-apiserver.
type client struct {
	rest *rest.RESTClient
}

func newClient(config *rest.Config) (*client, error) {
	statuses := runtime.NewScheme()
	metav1.AddToGroupVersion(statuses, schema.GroupVersion{Version: "v1"})

	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(statuses).WithoutConversion()
	// The product name makes this an interactive client, which gets the pods that controllers no longer get.
	config.UserAgent = "holdfast/doctor"
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Timeout = cmp.Or(config.Timeout, defaultRequestTimeout)
	config.QPS = -1 // maxConcurrentDiagnoses is the limit.
	restClient, err := rest.UnversionedRESTClientFor(config)
	return &client{rest: restClient}, err
}

func (c *client) close() {
	utilnet.CloseIdleConnectionsFor(c.rest.Client.Transport)
}

// query names an object, or a list if it has no name. With no resource either,
// it names the group's discovery document.
type query struct {
	group, version              string
	namespace                   string
	resource, name, subresource string
	selector, fields            string
	accept, nextPage            string
}

func (e *examination) metricsQuery(resource string) query {
	return query{group: e.group.Group, version: e.group.Version, resource: resource}
}

// permission spells out what RBAC demands for the query.
func (q query) permission() string {
	if q.resource == "" {
		return "get on the URL /apis/" + q.group + "/" + q.version
	}
	words := []string{"get on", strings.TrimSuffix(q.resource+"/"+q.subresource, "/")}
	if q.name == "" {
		words[0] = "list on"
	}
	if q.group != "" {
		words = append(words, "in the API group", q.group)
	}
	if q.namespace != "" {
		words = append(words, "in the namespace", sample.Printable(q.namespace))
	}
	return strings.Join(words, " ")
}

func (c *client) request(q query) *rest.Request {
	request := c.rest.Get().AbsPath("/apis", q.group, q.version)
	if q.group == "" {
		request.AbsPath("/api", q.version)
	}
	request.SetHeader("Accept", cmp.Or(q.accept, runtime.ContentTypeJSON)).
		NamespaceIfScoped(q.namespace, q.namespace != "").Resource(q.resource).SubResource(q.subresource)
	if q.name != "" {
		return request.Name(q.name)
	}
	if q.resource != "" {
		request.Param("limit", pageSize)
	}
	if q.selector != "" {
		request.Param("labelSelector", q.selector)
	}
	if q.fields != "" {
		request.Param("fieldSelector", q.fields)
	}
	if q.nextPage != "" {
		request.Param("continue", q.nextPage)
	}
	return request
}

func get[T any](ctx context.Context, c *client, q query) (*T, *readError) {
	result := c.request(q).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, &readError{q, err}
	}
	body, _ := result.Raw() // Its error is the one above.
	var object T
	if err := json.Unmarshal(body, &object); err != nil {
		return nil, &readError{q, fmt.Errorf("unreadable answer: %w", err)}
	}
	return &object, nil
}

// getAll returns the items of every page of a list.
func getAll[T any](ctx context.Context, c *client, q query) (all []T, _ *readError) {
	for {
		page, err := get[struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}](ctx, c, q)
		if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if q.nextPage = page.Metadata.Continue; q.nextPage == "" {
			return all, nil
		}
	}
}

// page is part of a list, as a table or as items, whichever the server chose.
type page struct {
	Metadata metav1.ListMeta                `json:"metadata"`
	Columns  []metav1.TableColumnDefinition `json:"columnDefinitions"`
	Rows     []row                          `json:"rows"`
	Items    []metav1.PartialObjectMetadata `json:"items"`
}

type row struct {
	Cells  []json.RawMessage            `json:"cells"`
	Object metav1.PartialObjectMetadata `json:"object"`
}

// cell returns the text in the row's named column, or "" if there is none.
func (p *page) cell(r row, column string) (text string) {
	at := slices.IndexFunc(p.Columns, func(c metav1.TableColumnDefinition) bool { return strings.EqualFold(c.Name, column) })
	if at >= 0 && at < len(r.Cells) {
		_ = json.Unmarshal(r.Cells[at], &text) // A cell that is not text counts as none.
	}
	return strings.TrimPrefix(text, "<none>")
}

// list calls visit for each object, with a function that gives its cell in a column.
func (c *client) list(ctx context.Context, q query, visit func(object *metav1.ObjectMeta, cell func(column string) string)) *readError {
	for {
		page, err := get[page](ctx, c, q)
		if err != nil {
			return err
		}
		for i := range page.Items {
			visit(&page.Items[i].ObjectMeta, func(string) string { return "" })
		}
		for _, row := range page.Rows {
			visit(&row.Object.ObjectMeta, func(column string) string { return page.cell(row, column) })
		}
		if q.nextPage = page.Metadata.Continue; q.nextPage == "" {
			return nil
		}
	}
}

// readError is a query that failed.
type readError struct {
	query query
	err   error
}

// status is the HTTP status, or 0 if no answer came.
func (e *readError) status() int {
	if status, ok := errors.AsType[*apierrors.StatusError](e.err); ok {
		return int(status.Status().Code)
	}
	return 0
}

func (e *readError) detail() string {
	return sample.Printable(e.err.Error())
}

func (e *readError) fix() string {
	switch e.status() {
	case http.StatusForbidden:
		return "You lack " + e.query.permission() + ". The chart's ClusterRole holdfast-doctor grants all that doctor reads."
	case http.StatusUnauthorized:
		return "Log in again, or check --kubeconfig, --context and --token."
	case 0:
		return "Check that the server is up and that --kubeconfig and --context name the right one. If it is only slow, raise --request-timeout."
	default:
		return "Try again. If it lasts, read the logs of kube-apiserver and holdfast."
	}
}
