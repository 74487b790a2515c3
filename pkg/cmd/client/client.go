// Package client is what the commands share: kubectl's flags and habits, and reading through kube-apiserver with the user's own credentials.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const defaultRequestTimeout = 15 * time.Second

// Client is safe for concurrent use. It has no rate limit, so callers bound how much they ask at once.
type Client struct {
	// Clientset is for writing. Pass its errors through Failed.
	*kubernetes.Clientset
	// Namespace is the one that -n or else the context names.
	Namespace string

	config *rest.Config
}

// New returns a client for the named command, unless config has a User-Agent.
// The server's warnings go to warnings, or nowhere if that is nil.
func New(config *rest.Config, command string, warnings rest.WarningHandler) (*Client, error) {
	config = rest.CopyConfig(config)
	// The product name makes this an interactive client, which gets the pods that controllers no longer get.
	config.UserAgent = cmp.Or(config.UserAgent, "holdfast/"+command)
	config.WarningHandler = cmp.Or[rest.WarningHandler](warnings, rest.NoWarnings{})
	config.Timeout = cmp.Or(config.Timeout, defaultRequestTimeout)
	config.QPS = -1
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("using the kubeconfig: %w", err)
	}
	return &Client{Clientset: clientset, config: config}, nil
}

// Close ends the idle connections.
func (c *Client) Close() {
	utilnet.CloseIdleConnectionsFor(c.RESTClient().(*rest.RESTClient).Client.Transport)
}

// Request is for an answer that is no object, such as a pod's log. Pass its error through Failed.
func (c *Client) Request(q Query) *rest.Request {
	request := c.CoreV1().RESTClient().Get().AbsPath("/apis", q.Group, q.Version)
	if q.Group == "" {
		request.AbsPath("/api", q.Version)
	}
	request.SetHeader("Accept", strings.TrimPrefix(string(q.As)+","+runtime.ContentTypeJSON, ",")).
		NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(q.Resource).SubResource(q.Subresource)
	if q.Name != "" {
		return request.Name(q.Name)
	}
	for name, value := range map[string]string{
		"limit": strconv.Itoa(pageSize), "continue": q.nextPage, "labelSelector": q.Labels, "fieldSelector": q.Fields, "includeObject": string(q.InRows),
	} {
		if value != "" && q.Resource != "" {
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
