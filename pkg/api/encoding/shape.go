package encoding

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds of meta.k8s.io that a client can ask for a list as.
const (
	TableKind        = "Table"
	MetadataListKind = "PartialObjectMetadataList"

	metadataKind = "PartialObjectMetadata"
)

// Shape is what a client wants a list as. The zero Shape is the list itself.
type Shape struct {
	As schema.GroupVersionKind
	// Include says how much of its object a table's row has. Empty means the metadata.
	Include metav1.IncludeObjectPolicy
}

// layout is a list in its shape, for the text formats.
type layout struct {
	// envelope is the list without its items, which belong in the field named array.
	envelope   runtime.Object
	array      string
	appendItem func(b []byte, it *Item) []byte
}

func (l *List) layout(apiVersion string) layout {
	metaVersion := l.Shape.As.GroupVersion().String()
	appendMetadata := func(b []byte, it *Item) []byte {
		return append(appendJSONMeta(appendJSONType(b, metadataKind, metaVersion), it), '}')
	}
	list := func(kind, apiVersion string) runtime.Object {
		return &metav1.List{TypeMeta: metav1.TypeMeta{Kind: kind, APIVersion: apiVersion}, ListMeta: l.ListMeta, Items: []runtime.RawExtension{}}
	}

	switch l.Shape.As.Kind {
	case MetadataListKind:
		return layout{list(MetadataListKind, metaVersion), "items", appendMetadata}
	case TableKind:
		table := &metav1.Table{
			TypeMeta: metav1.TypeMeta{Kind: TableKind, APIVersion: metaVersion}, ListMeta: l.ListMeta,
			ColumnDefinitions: columnsOf(l.ItemKind), Rows: []metav1.TableRow{},
		}
		return layout{table, "rows", func(b []byte, it *Item) []byte {
			b = append(appendJSONCells(append(b, '{'), it), `,"object":`...)
			switch l.Shape.Include {
			case metav1.IncludeNone:
				b = append(b, "null"...)
			case metav1.IncludeObject:
				b = appendJSONFields(appendJSONType(b, l.ItemKind, apiVersion), it)
			default:
				b = appendMetadata(b, it)
			}
			return append(b, '}')
		}}
	default:
		return layout{list(l.ItemKind+"List", apiVersion), "items", func(b []byte, it *Item) []byte { return appendJSONFields(append(b, '{'), it) }}
	}
}
