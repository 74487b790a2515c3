// Package client is what the commands share: kubectl's flags and habits, and reading through kube-apiserver with the user's own credentials.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

const defaultRequestTimeout = 15 * time.Second

// Client is safe for concurrent use. It has no rate limit, so callers bound how much they ask at once.
type Client struct {
	rest   *rest.RESTClient
	config *rest.Config
}

// New returns a client for the named command, unless config has a User-Agent.
// The server's warnings go to warnings, or nowhere if that is nil.
func New(config *rest.Config, command string, warnings rest.WarningHandler) (*Client, error) {
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	// The product name makes this an interactive client, which gets the pods that controllers no longer get.
	config.UserAgent = cmp.Or(config.UserAgent, "holdfast/"+command)
	config.WarningHandler, config.WarningHandlerWithContext = warnings, nil
	if warnings == nil {
		config.WarningHandler = rest.NoWarnings{}
	}
	config.Timeout = cmp.Or(config.Timeout, defaultRequestTimeout)
	config.QPS = -1
	restClient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("using the kubeconfig: %w", err)
	}
	return &Client{rest: restClient, config: config}, nil
}

// Close ends the idle connections.
func (c *Client) Close() {
	utilnet.CloseIdleConnectionsFor(c.rest.Client.Transport)
}

// Clientset returns a client for writing, over the same connections. Pass its errors through Failed.
func (c *Client) Clientset() (*kubernetes.Clientset, error) {
	return kubernetes.NewForConfigAndClient(c.config, c.rest.Client)
}

// Request is for an answer that is no object, such as a pod's log. Pass its error through Failed.
func (c *Client) Request(q Query) *rest.Request {
	request := c.rest.Get().AbsPath("/apis", q.Group, q.Version)
	if q.Group == "" {
		request.AbsPath("/api", q.Version)
	}
	request.SetHeader("Accept", q.As.accept()).
		NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(q.Resource).SubResource(q.Subresource)
	if q.Name != "" {
		request.Name(q.Name)
	}
	for name, value := range q.parameters() {
		if value != "" {
			request.Param(name, value)
		}
	}
	return request
}

// Get reads one object, or a discovery document. T needs only the fields that matter to the caller.
func Get[T any](ctx context.Context, c *Client, q Query) (*T, error) {
	var contentType string
	result := c.Request(q).Do(ctx).ContentType(&contentType)
	if err := result.Error(); err != nil {
		return nil, c.Failed(q, err)
	}
	object := new(T)
	var err error
	if builtIn, ok := any(object).(runtime.Object); ok && contentType == runtime.ContentTypeProtobuf {
		err = result.Into(builtIn)
	} else {
		body, _ := result.Raw() // Its error is the one above.
		err = json.Unmarshal(body, object)
	}
	if err != nil {
		return nil, c.Failed(q, fmt.Errorf("unreadable answer: %w", err))
	}
	return object, nil
}
