package client

import (
	"cmp"
	"strconv"
	"strings"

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
	// Verb is for a write, whose permission is not get or list.
	Verb string

	nextPage string
}

// Form is what a list is asked for as. A server that lacks the form answers with whole objects in JSON.
type Form int

// The forms of a list.
const (
	// Objects are whole objects, in JSON.
	Objects Form = iota
	// Protobuf is whole objects of a built-in type, which are read several times faster so.
	Protobuf
	// Metadata is only each object's metadata.
	Metadata
	// ProtobufMetadata is the same in protobuf, for a metav1.PartialObjectMetadataList.
	ProtobufMetadata
	// Table is the server's columns, and each object's metadata.
	Table
	// TableOfObjects is the server's columns, and whole objects.
	TableOfObjects
)

func (f Form) accept() string {
	switch f {
	case Protobuf:
		return runtime.ContentTypeProtobuf + ",application/json"
	case Metadata:
		return "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json"
	case ProtobufMetadata:
		return runtime.ContentTypeProtobuf + ";as=PartialObjectMetadataList;v=v1;g=meta.k8s.io," + Metadata.accept()
	case Table, TableOfObjects:
		return "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"
	default:
		return runtime.ContentTypeJSON
	}
}

// parameters returns the URL's parameters, some of them empty.
func (q Query) parameters() map[string]string {
	if q.Resource == "" || q.Name != "" {
		return nil
	}
	parameters := map[string]string{"limit": strconv.Itoa(pageSize), "labelSelector": q.Labels, "fieldSelector": q.Fields, "continue": q.nextPage}
	if q.As == TableOfObjects {
		parameters["includeObject"] = "Object"
	}
	return parameters
}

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
