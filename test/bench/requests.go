package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// cost is that of one request of some kind.
type cost struct {
	// cpu is the server's mean, and wall the client's median, in seconds.
	cpu, wall float64
	// wireBytes is the size of the body as sent. Only full lists have it.
	wireBytes float64
}

// request makes the nth request of its kind.
type request func(ctx context.Context, n int) error

// span is the time for each kind of request. metrics-server scrapes in one burst a round,
// so only over whole rounds is its idle CPU known. holdfast scrapes evenly, so part of one is enough.
func (t *trial) span() time.Duration {
	if t.name == metricsServer {
		return t.requestTime
	}
	return t.requestTime / 3
}

// repeat makes one request after another for a span of time.
func (t *trial) repeat(ctx context.Context, kind string, span time.Duration, do request) (c cost, err error) {
	const minRequests = 5 // for a median of lists that take seconds
	t.progress("%s, for %s", kind, span.Round(time.Millisecond))
	err = t.profiled(ctx, kind, span, func() error {
		var walls []float64
		used, err := usageDuring(t.pid, func() error {
			for end := time.Now().Add(span); time.Now().Before(end) || len(walls) < minRequests; {
				began := time.Now()
				if err := do(ctx, len(walls)); err != nil {
					return fmt.Errorf("%s: %w", kind, err)
				}
				walls = append(walls, time.Since(began).Seconds())
			}
			return nil
		})
		if err != nil {
			return err
		}
		c = cost{cpu: used.perRequest(len(walls), t.figures.idleCores), wall: median(walls)}
		return nil
	})
	return c, err
}

func (t *trial) queries(ctx context.Context) (err error) {
	f := &t.figures
	if f.hpaQuery, err = t.repeat(ctx, "hpa-query", t.span(), t.hpaQuery(t.controller)); err != nil {
		return err
	}
	if f.reviewedQuery, err = t.repeat(ctx, "reviewed-query", t.span(), t.reviewedQuery()); err != nil {
		return err
	}
	if f.emptyList, err = t.repeat(ctx, "empty-list", t.span(), t.emptyList); err != nil || t.name == metricsServer {
		return err
	}
	if f.nodeQuery, err = t.repeat(ctx, "node-query", t.span(), t.nodeQuery); err != nil {
		return err
	}
	f.page, err = t.repeat(ctx, "page", t.span(), t.pager())
	return err
}

func (t *trial) lists(ctx context.Context) (err error) {
	if t.figures.protobufList, err = t.list(ctx, "protobuf-list", protobufFormat); err != nil {
		return err
	}
	if t.figures.jsonList, err = t.list(ctx, "json-list", jsonFormat); err != nil {
		return err
	}
	t.figures.tableList, err = t.list(ctx, "table-list", tableFormat)
	return err
}

func (t *trial) list(ctx context.Context, kind string, f format) (cost, error) {
	size, err := t.kubectl.weigh(ctx, podsPath, f)
	if err != nil {
		return cost{}, err
	}
	c, err := t.repeat(ctx, kind, t.span(), func(ctx context.Context, _ int) error {
		return t.kubectl.read(ctx, podsPath, f, io.Discard)
	})
	c.wireBytes = float64(size)
	return c, err
}

func (t *trial) hpaQuery(c *client) request {
	return func(ctx context.Context, n int) error {
		deployment := scatter(n, t.deployments())
		_, err := expectPods(ctx, c, deploymentPath(namespaceOf(deployment), deployment), podsPerDeployment)
		return err
	}
}

// reviewedQuery is an HPA query under the controller's own account, which costs
// the server a SubjectAccessReview. Verdicts are cached by selector for 10 s, so
// it keeps the HPA's pace, each Deployment once in 15 s: any faster, and the
// quicker server would get more cache hits.
func (t *trial) reviewedQuery() request {
	const syncPeriod = 15 * time.Second
	query, began, gap := t.hpaQuery(t.hpa), time.Now(), syncPeriod/time.Duration(t.deployments())
	return func(ctx context.Context, n int) error {
		if err := query(ctx, n); err != nil {
			return err
		}
		return sleep(ctx, time.Until(began.Add(time.Duration(n+1)*gap)))
	}
}

// emptyList is an HPA query in a namespace with no pods: the cost of any request at all.
func (t *trial) emptyList(ctx context.Context, n int) error {
	_, err := expectPods(ctx, t.controller, deploymentPath(metav1.NamespaceDefault, scatter(n, t.deployments())), 0)
	return err
}

func (t *trial) nodeQuery(ctx context.Context, n int) error {
	query := url.Values{"fieldSelector": {"spec.nodeName=" + nodeName(scatter(n, t.nodes))}}
	_, err := expectPods(ctx, t.kubectl, podsPath+"?"+query.Encode(), t.podsPerNode)
	return err
}

// pager walks all the full pages, over and over.
func (t *trial) pager() request {
	const pageSize = 500
	size := min(pageSize, t.pods())
	var token string
	return func(ctx context.Context, n int) (err error) {
		query := url.Values{"limit": {fmt.Sprint(pageSize)}}
		if n%(t.pods()/size) != 0 {
			query.Set("continue", token)
		}
		token, err = expectPods(ctx, t.kubectl, podsPath+"?"+query.Encode(), size)
		return err
	}
}

// expectPods fails unless a list has so many pods, and returns its continue token.
func expectPods(ctx context.Context, c *client, path string, want int) (string, error) {
	var list metrics.PodMetricsList
	if err := c.decode(ctx, path, protobufFormat, &list); err != nil {
		return "", err
	}
	if len(list.Items) != want {
		return "", fmt.Errorf("%s gave %d pods, not %d", path, len(list.Items), want)
	}
	return list.Continue, nil
}

func deploymentPath(namespace string, deployment int) string {
	return apiPath + "/namespaces/" + namespace + "/pods?labelSelector=" + url.QueryEscape("app="+appName(deployment))
}

// scatter takes each number below count once in count steps, in long strides.
func scatter(step, count int) int {
	const prime = 1_000_003 // above any count, and so coprime to it
	return step * prime % count
}
