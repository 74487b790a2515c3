package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// issuer numbers the tokens that it makes. As a kubelet, it echoes the token that it gets.
type issuer struct {
	made atomic.Int64
	// Tokens up to revoked are those of an account that has been deleted.
	revoked                         atomic.Int64
	down, deleted, kubeletRejecting atomic.Bool
}

func (c *issuer) CreateToken(_ context.Context, _ string, request *authenticationv1.TokenRequest, _ metav1.CreateOptions) (*authenticationv1.TokenRequest, error) {
	switch {
	case c.down.Load():
		return nil, errors.New("connection refused")
	case c.deleted.Load():
		return nil, errors.New("not found")
	}
	request.Status.Token = fmt.Sprint(c.made.Add(1))
	return request, nil
}

func (c *issuer) Create(_ context.Context, review *authenticationv1.TokenReview, _ metav1.CreateOptions) (*authenticationv1.TokenReview, error) {
	if c.down.Load() {
		return nil, errors.New("connection refused")
	}
	review.Status.Authenticated = c.isValid(review.Spec.Token)
	return review, nil
}

func (c *issuer) isValid(token string) bool {
	number, _ := strconv.ParseInt(strings.TrimPrefix(token, "Bearer "), 10, 64)
	return number > c.revoked.Load()
}

func (c *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: r.Header, Body: http.NoBody}
	if c.kubeletRejecting.Load() || !c.isValid(r.Header.Get("Authorization")) {
		response.StatusCode = http.StatusUnauthorized
	}
	return response, nil
}

// run gives test a function that waits, and then checks what a kubelet gets.
func run(t *testing.T, test func(c *issuer, expect func(after time.Duration, want string))) {
	synctest.Test(t, func(t *testing.T) {
		c := &issuer{}
		tokens := NewTokens(c, c, "reader")
		go tokens.Run(t.Context())
		test(c, func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			var got string
			response, err := tokens.Wrap(c).RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))
			if known, ok := errors.AsType[*source.Failure](err); ok {
				got = fmt.Sprint(known.Cause, ": ", err)
			} else {
				got = response.Header.Get("Authorization")
				_ = response.Body.Close()
			}
			if got != want {
				t.Fatalf("the kubelet gets %q, want %q", got, want)
			}
		})
	})
}

func TestTheTokenIsRenewedBeforeItExpires(t *testing.T) {
	run(t, func(_ *issuer, expect func(time.Duration, string)) {
		for i := range 6 {
			expect(0, fmt.Sprint("Bearer ", i+1))
			time.Sleep(10 * time.Minute)
		}
	})
}

func TestTheTokenOutlastsAnOutage(t *testing.T) {
	run(t, func(c *issuer, expect func(time.Duration, string)) {
		expect(0, "Bearer 1")
		c.down.Store(true)
		c.kubeletRejecting.Store(true) // as kubelets do when they cannot check a token
		expect(5*time.Minute, "Bearer 1")
		expect(24*time.Minute, "Bearer 1")
		expect(time.Minute, "TokenUnavailable: service account reader: connection refused")
		c.down.Store(false)
		expect(2*tokenRetryDelay, "Bearer 2")
	})
}

func TestAKubeletThatRejectsAValidTokenDoesNotRenewIt(t *testing.T) {
	run(t, func(c *issuer, expect func(time.Duration, string)) {
		c.kubeletRejecting.Store(true)
		for range 30 {
			expect(15*time.Second, "Bearer 1")
		}
	})
}

func TestADeletedAccountIsNamedAndItsReturnIsNoticed(t *testing.T) {
	run(t, func(c *issuer, expect func(time.Duration, string)) {
		expect(0, "Bearer 1")
		c.deleted.Store(true)
		c.revoked.Store(1)
		expect(time.Second, "Bearer 1")
		expect(time.Second, "TokenUnavailable: service account reader: not found")
		c.deleted.Store(false)
		expect(tokenRetryDelay, "Bearer 2")
	})
}
