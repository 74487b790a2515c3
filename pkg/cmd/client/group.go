package client

import (
	"context"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// StandardV1 is the version that kubectl top prefers from 1.37 on. holdfast may have it while another server has v1beta1.
var StandardV1 = schema.GroupVersion{Group: holdfast.Standard.Group, Version: "v1"}

// Serves reports whether holdfast answers for a group version. The error is for one that gave no answer.
func (c *Client) Serves(ctx context.Context, version schema.GroupVersion) (bool, error) {
	discovery, err := Get[metav1.APIResourceList](ctx, c, Query{Group: version.Group, Version: version.Version})
	return err == nil && holdfast.HasDiagnosis(discovery), err
}

// FindGroup returns the first of holdfast.Standard, holdfast.Own and StandardV1 at which holdfast answers. If there is
// none, it returns an error and where to look for the fault: Own if that is registered, and otherwise Standard.
func (c *Client) FindGroup(ctx context.Context) (schema.GroupVersion, error) {
	suspect := holdfast.Standard
	for _, candidate := range []schema.GroupVersion{holdfast.Standard, holdfast.Own, StandardV1} {
		serves, err := c.Serves(ctx, candidate)
		switch {
		case serves:
			return candidate, nil
		case err == nil || Status(err) >= http.StatusInternalServerError:
			if candidate == holdfast.Own {
				suspect = candidate
			}
		case Status(err) != http.StatusNotFound:
			// Silence or a refusal may be kube-apiserver's own. Then it is the cause, and further tries would only cost time.
			if _, err := Get[struct{}](ctx, c, Query{Version: "v1"}); err != nil {
				return suspect, err
			}
		}
	}
	return suspect, fmt.Errorf("holdfast does not answer for %s: run holdfast doctor to see why", suspect)
}
