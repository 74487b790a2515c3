package client

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// pageSize is the most items that holdfast serves without making a list wait for its turn.
const pageSize = 1000

// Query names an object, or a list if it has no name. With no resource either, it names a discovery document.
type Query struct {
	Group, Version              string
	Namespace                   string
	Resource, Name, Subresource string
	// Labels and Fields are a list's selectors.
	Labels, Fields string
	As             Form
	// InRows is how much of each object a Table has. By default that is its metadata.
	InRows metav1.IncludeObjectPolicy
	// Verb is for a write, whose permission is not get or list.
	Verb string

	nextPage string
}

// Form is the media type that a list is asked for as. With none, or from a server that lacks it, the answer is whole objects in JSON.
type Form string

const (
	// Protobuf is whole objects of a built-in type, which are read several times faster so.
	Protobuf Form = Form(runtime.ContentTypeProtobuf)
	// Metadata is only each object's metadata.
	Metadata Form = "application/json" + asMetadata
	// Table is the server's columns.
	Table Form = "application/json;as=Table;v=v1;g=meta.k8s.io"

	asMetadata = ";as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"
)

// Permission spells out what RBAC demands for the query, such as "list on pods in the namespace shop".
func (q Query) Permission() string {
	if q.Resource == "" {
		return "get on the URL " + strings.TrimSuffix("/apis/"+q.Group+"/"+q.Version, "/")
	}
	verb := "get"
	if q.Name == "" {
		verb = "list"
	}
	words := []string{cmp.Or(q.Verb, verb), "on", strings.TrimSuffix(q.Resource+"/"+q.Subresource, "/")}
	if q.Group != "" {
		words = append(words, "in the API group", q.Group)
	}
	if q.Namespace != "" {
		words = append(words, "in the namespace", q.Namespace)
	}
	return holdfast.Printable(strings.Join(words, " "))
}
