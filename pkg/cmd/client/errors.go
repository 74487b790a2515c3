package client

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// readError is a query that failed. Its text is safe to print, whoever answered.
type readError struct {
	query Query
	err   error
}

func (e *readError) Error() string { return holdfast.Printable(e.err.Error()) }
func (e *readError) Unwrap() error { return e.err }

// Failed returns err as the failure of this query, so that Fix can name its permission.
func (q Query) Failed(err error) error {
	return &readError{query: q, err: err}
}

// Status returns the HTTP status of a failed read, or 0 if no answer came.
func Status(err error) int {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(status.Status().Code)
	}
	return 0
}

// Fix says what to do about a failed read. For a refusal it names the permission that is missing.
func Fix(err error) string {
	failed, known := errors.AsType[*readError](err)
	switch status := Status(err); {
	case status == http.StatusForbidden && known:
		return "You lack " + failed.query.Permission() + "."
	case status == http.StatusUnauthorized:
		return "Log in again, or check --kubeconfig, --context and --token."
	case status == 0:
		return "Check that the server is up and that --kubeconfig and --context name the right one. If it is only slow, raise --request-timeout."
	default:
		return "Try again. If it lasts, read the logs of kube-apiserver and holdfast."
	}
}
