package client

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EachPage calls visit for each page of a list, of a type such as corev1.PodList. Only one page is held at a time.
func EachPage[L any, P interface {
	*L
	GetContinue() string
}](ctx context.Context, c *Client, q Query, visit func(page P)) error {
	for {
		page, err := Get[L](ctx, c, q)
		if err != nil {
			return err
		}
		visit(page)
		q.nextPage = P(page).GetContinue()
		if q.nextPage == "" {
			return nil
		}
	}
}

// page is part of a list in JSON, as a table or as items, whichever the server chose.
type page[T any] struct {
	metav1.ListMeta `json:"metadata"`
	Items           []T                            `json:"items"`
	Columns         []metav1.TableColumnDefinition `json:"columnDefinitions"`
	Rows            []struct {
		Cells  []json.RawMessage `json:"cells"`
		Object T                 `json:"object"`
	} `json:"rows"`
}

// Cells is one row of a table. An item of a plain list has no cells.
type Cells struct {
	columns []metav1.TableColumnDefinition
	cells   []json.RawMessage
}

// Text returns the text in the named column. It is "" if there is no such column, or the cell is <none> or not text.
func (r Cells) Text(column string) (text string) {
	at := slices.IndexFunc(r.columns, func(c metav1.TableColumnDefinition) bool { return strings.EqualFold(c.Name, column) })
	if at < 0 || at >= len(r.cells) || json.Unmarshal(r.cells[at], &text) != nil || text == "<none>" {
		return ""
	}
	return text
}

// Each calls visit for each object of a list in one of the JSON forms. For Metadata and Table, T is metav1.PartialObjectMetadata.
func Each[T any](ctx context.Context, c *Client, q Query, visit func(object *T, cells Cells)) error {
	return EachPage(ctx, c, q, func(p *page[T]) {
		for i := range p.Items {
			visit(&p.Items[i], Cells{})
		}
		for i := range p.Rows {
			visit(&p.Rows[i].Object, Cells{columns: p.Columns, cells: p.Rows[i].Cells})
		}
	})
}

// List returns all the objects that Each would visit.
func List[T any](ctx context.Context, c *Client, q Query) (all []T, _ error) {
	err := Each(ctx, c, q, func(object *T, _ Cells) { all = append(all, *object) })
	if err != nil {
		return nil, err
	}
	return all, nil
}

// EachMetadata calls visit for the metadata of each object of a built-in type.
func EachMetadata(ctx context.Context, c *Client, q Query, visit func(*metav1.ObjectMeta)) error {
	q.As = Protobuf + asMetadata + "," + Metadata
	return EachPage(ctx, c, q, func(page *metav1.PartialObjectMetadataList) {
		for i := range page.Items {
			visit(&page.Items[i].ObjectMeta)
		}
	})
}
