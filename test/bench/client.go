package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

const (
	apiPath   = "/apis/metrics.k8s.io/v1beta1"
	nodesPath = apiPath + "/nodes"
	podsPath  = apiPath + "/pods"

	controllerAgent = "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/df11db1/horizontal-pod-autoscaler"
	kubectlAgent    = "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
)

// format is a media type to ask for.
type format string

const (
	protobufFormat = format(runtime.ContentTypeProtobuf)
	jsonFormat     = format(runtime.ContentTypeJSON)
	tableFormat    = jsonFormat + ";as=Table;v=v1;g=meta.k8s.io"
)

// client is a plain HTTP client. Unlike client-go's it never retries, so no failure is hidden.
type client struct {
	http   *http.Client
	host   string
	codecs serializer.CodecFactory
}

func newClient(config *rest.Config, userAgent string) (*client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = userAgent
	httpClient, err := rest.HTTPClientFor(config)
	scheme := runtime.NewScheme()
	return &client{httpClient, config.Host, serializer.NewCodecFactory(scheme)}, errors.Join(err, metrics.AddToScheme(scheme), v1beta2.AddToScheme(scheme))
}

// read copies a reply's body to w. As Go does by default, it offers gzip and unpacks it.
func (c *client) read(ctx context.Context, path string, f format, w io.Writer) error {
	_, err := c.get(ctx, path, http.Header{"Accept": {string(f)}}, w)
	return err
}

// weigh offers gzip too, but discards the body as it comes, and returns its size in bytes.
func (c *client) weigh(ctx context.Context, path string, f format) (int64, error) {
	return c.get(ctx, path, http.Header{"Accept": {string(f)}, "Accept-Encoding": {"gzip"}}, io.Discard)
}

func (c *client) decode(ctx context.Context, path string, f format, into runtime.Object) error {
	var body bytes.Buffer
	if err := c.read(ctx, path, f, &body); err != nil {
		return err
	}
	// The format's own decoder refuses a reply in any other.
	info, _ := runtime.SerializerInfoForMediaType(c.codecs.SupportedMediaTypes(), string(f))
	return runtime.DecodeInto(info.Serializer, body.Bytes(), into)
}

func (c *client) get(ctx context.Context, path string, header http.Header, w io.Writer) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.host+path, nil)
	if err != nil {
		return 0, err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return 0, fmt.Errorf("%s gave status %d: %q", path, response.StatusCode, text)
	}
	return io.Copy(w, response.Body)
}
