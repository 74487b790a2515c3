package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

const fixLogIn = "Log in again, or check --kubeconfig, --context and --token."

// readError is a query that failed. Its text is safe to print, whoever answered.
type readError struct {
	err          error
	problem, fix string
}

func (e *readError) Error() string { return holdfast.Printable(e.problem) }
func (e *readError) Unwrap() error { return e.err }

// Failed returns err as the failure of a query, so that Fix can say what to do. It names the part
// of the kubeconfig that is at fault, if one is. Some of those errors have no type in their libraries.
func (c *Client) Failed(q Query, err error) error {
	e := &readError{err: err, problem: err.Error()}
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, fromPlugin, pluginFailed := strings.Cut(e.problem, "getting credentials: ")
	switch status := Status(err); {
	case status == http.StatusForbidden:
		e.fix = "You lack " + q.Permission() + "."
	case status == http.StatusUnauthorized && !strings.Contains(q.Group, "metrics"): // a metrics server may be refusing kube-apiserver
		e.problem, e.fix = "kube-apiserver does not accept "+credentialOf(c.config), fixLogIn
	case status == http.StatusBadRequest: // The server says what is wrong, and trying again would not help.
	case status != 0:
		e.fix = "Try again. If it lasts, read the logs of kube-apiserver and holdfast."
	case isUntrusted:
		e.problem = "the kubeconfig's certificate authority does not vouch for kube-apiserver: " + untrusted.Err.Error()
		e.fix = "Get a new kubeconfig for this cluster, or check its certificate-authority, server and tls-server-name."
	case pluginFailed && c.config.ExecProvider != nil:
		e.problem = fmt.Sprintf("the exec plugin %q gave no credentials: %s", c.config.ExecProvider.Command, fromPlugin)
		e.fix = "Check that the plugin is installed, and that you are logged in to it."
	case strings.Contains(e.problem, `invalid header field value for "Authorization"`):
		e.problem, e.fix = "your token has a line break or another control character in it", fixLogIn
	default:
		e.fix = "Check that the server is up and that --kubeconfig and --context name the right one. If it is only slow, raise --request-timeout."
	}
	return e
}

// credentialOf says what kube-apiserver was shown, and what can be wrong with that. kube-apiserver does not tell which.
func credentialOf(config *rest.Config) string {
	const why = ": it has expired, was revoked, or is not for this cluster"
	switch {
	case config.BearerToken != "" || config.BearerTokenFile != "" || config.AuthProvider != nil:
		return "your token" + why
	case config.CertFile != "" || len(config.CertData) > 0:
		return "your client certificate" + why
	case config.ExecProvider != nil:
		return fmt.Sprintf("what the exec plugin %q gave", config.ExecProvider.Command) + why
	default:
		return "a user with no token, client certificate or exec plugin"
	}
}

// Status returns the HTTP status of a failed read, or 0 if no answer came.
func Status(err error) int {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(status.Status().Code)
	}
	return 0
}

// Fix says what to do about a failed read, or is "" for any other error. For a refusal it names the permission that is missing.
func Fix(err error) string {
	if failed, ok := errors.AsType[*readError](err); ok {
		return failed.fix
	}
	return ""
}
