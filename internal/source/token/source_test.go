package token

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/internal/failure"
)

// cluster numbers the tokens that it makes. As a kubelet, it echoes the token that it gets.
type cluster struct {
	made            atomic.Int64
	down, rejecting atomic.Bool
}

func (c *cluster) CreateToken(_ context.Context, _ string, request *authenticationv1.TokenRequest, _ metav1.CreateOptions) (*authenticationv1.TokenRequest, error) {
	if c.down.Load() {
		return nil, errors.New("connection refused")
	}
	request.Status.Token = fmt.Sprint(c.made.Add(1))
	return request, nil
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: r.Header, Body: http.NoBody}
	if c.rejecting.Load() {
		response.StatusCode = http.StatusUnauthorized
	}
	return response, nil
}

func TestTokensAreRenewedEarlyAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{}
		source := NewSource(c, "reader")
		go source.Run(t.Context())
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			var got string
			response, err := source.Wrap(c).RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))
			if known, ok := errors.AsType[*failure.Error](err); ok {
				got = fmt.Sprint(known.Cause, ": ", err)
			} else {
				got = response.Header.Get("Authorization")
				_ = response.Body.Close()
			}
			if got != want {
				t.Fatalf("the kubelet gets %q, want %q", got, want)
			}
		}

		expect(0, "Bearer 1")
		expect(10*time.Minute, "Bearer 2")
		c.down.Store(true)
		expect(29*time.Minute, "Bearer 2")
		expect(time.Minute, "TokenUnavailable: service account reader: connection refused")
		c.down.Store(false)
		expect(retryDelay, "Bearer 3")

		c.rejecting.Store(true)
		expect(time.Second, "Bearer 3")
		expect(time.Minute, "Bearer 3") // only now is it old enough to be replaced
		expect(0, "Bearer 4")
		expect(0, "Bearer 4")
	})
}
