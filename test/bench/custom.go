package main

import (
	"context"
	"fmt"
	"io"
	"net/url"

	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// customQueries takes both of the HPA's queries from one process, so that they can be compared.
func (t *trial) customQueries(ctx context.Context) (err error) {
	if t.figures.hpaQuery, err = t.repeat(ctx, "hpa-query", t.span(), t.hpaQuery(t.controller)); err != nil {
		return err
	}
	if t.figures.customQuery, err = t.repeat(ctx, "custom-query", t.span(), t.customQuery); err != nil {
		return err
	}
	// Left behind, its APIService would fail discovery for the next server.
	return t.bed.Client.Discovery().RESTClient().Delete().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices/v1beta2.custom.metrics.k8s.io").Do(ctx).Error()
}

func (t *trial) customQuery(ctx context.Context, n int) error {
	deployment := scatter(n, t.deployments())
	path := fmt.Sprintf("%s/namespaces/%s/pods/*/%s?labelSelector=%s",
		holdfast.Path(holdfast.Custom), namespaceOf(deployment), holdfast.CPUUtilization, url.QueryEscape("app="+appName(deployment)))
	var list v1beta2.MetricValueList
	if err := t.controller.decode(ctx, path, protobufFormat, &list); err != nil {
		return err
	}
	if len(list.Items) != podsPerDeployment {
		return fmt.Errorf("%s gave %d pods, not %d", path, len(list.Items), podsPerDeployment)
	}
	return nil
}

// printCustomReport compares holdfast with --custom-metrics to itself without them.
func printCustomReport(w io.Writer, off, on *figures) error {
	return printTable(w, [][]string{
		{"--custom-metrics", "with", "without", "ratio", "target"},
		row{name: "steady resident memory", unit: mebibytes, target: 1.1}.cells(false, on.steadyMemory, off.steadyMemory),
		row{name: "CPU for one HPA query (Pods, Resource)", unit: milliseconds, target: 1.25}.cells(false, on.customQuery.cpu, on.hpaQuery.cpu),
	})
}
