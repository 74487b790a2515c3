package api

import (
	"encoding/base64"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// tokenVersion opens every continue token. The rest is the kind, namespace and
// name of the page's last item, so any replica can go on from it, at any time.
const tokenVersion = "1"

func encodeToken(kind string, last *cluster.Meta) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join([]string{tokenVersion, kind, last.Namespace, last.Name}, "/")))
}

// decodeToken returns the object after which a list of kind in namespace ("" for all) goes on.
func decodeToken(token, kind, namespace string) (*cluster.Meta, error) {
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	parts := strings.Split(string(decoded), "/")
	if err != nil || len(parts) != 4 || parts[0] != tokenVersion || parts[3] == "" {
		return nil, apierrors.NewBadRequest("the continue token is not valid: start the list again without it")
	}
	if parts[1] != kind || namespace != "" && parts[2] != namespace {
		return nil, apierrors.NewBadRequest("the continue token is from a list of another resource or namespace")
	}
	return &cluster.Meta{Namespace: parts[2], Name: parts[3]}, nil
}
