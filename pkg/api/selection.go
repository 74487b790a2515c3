package api

import (
	"context"
	"fmt"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/fields"
	operators "k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

const (
	fieldName      = "metadata.name"
	fieldNamespace = "metadata.namespace"
	fieldNode      = "spec.nodeName"
)

// podFieldLabel admits the fields that pods can be selected by. The library
// turns its error into a 400, and admits the metadata fields for nodes itself.
func podFieldLabel(label, value string) (string, string, error) {
	if label != fieldName && label != fieldNamespace && label != fieldNode {
		return "", "", fmt.Errorf("%q is not a known field selector: only %q, %q, %q", label, fieldName, fieldNamespace, fieldNode)
	}
	return label, value, nil
}

// selection is what a list asks for: a query for the cluster's indexes, and the fields to check after.
type selection struct {
	query  cluster.Query
	fields fields.Requirements
}

func newSelection(ctx context.Context, kind string, options *metainternalversion.ListOptions) (*selection, error) {
	s := &selection{query: cluster.Query{Namespace: request.NamespaceValue(ctx), Labels: options.LabelSelector}}
	if options.Continue != "" {
		after, err := decodeToken(options.Continue, kind, s.query.Namespace)
		if err != nil {
			return nil, err
		}
		s.query.After = after
	}
	if options.FieldSelector != nil {
		s.fields = options.FieldSelector.Requirements()
	}
	for _, field := range s.fields {
		switch {
		case field.Operator == operators.NotEquals:
		case field.Field == fieldName:
			s.query.Name = field.Value
		case field.Field == fieldNode:
			s.query.Node = field.Value
		case s.query.Namespace == "": // a selector can narrow the authorized namespace, never replace it
			s.query.Namespace = field.Value
		}
	}
	return s, nil
}

func (s *selection) matches(meta *cluster.Meta, node string) bool {
	for _, field := range s.fields {
		actual := meta.Name
		switch field.Field {
		case fieldNamespace:
			actual = meta.Namespace
		case fieldNode:
			actual = node
		}
		if (actual == field.Value) == (field.Operator == operators.NotEquals) {
			return false
		}
	}
	return true
}
