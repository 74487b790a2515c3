// Package token gives kubelets short-lived tokens of a service account that may do nothing but read their metrics.
//
// Any token that a kubelet accepts also works at kube-apiserver. So whoever poses as a kubelet gets all that its token may do.
package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/internal/failure"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const (
	// A token is renewed after a third of its life. So kube-apiserver may be away for 20 minutes.
	lifetime = 30 * time.Minute
	// retryDelay is the wait after a failure, however many kubelets reject the old token meanwhile.
	retryDelay     = 5 * time.Second
	requestTimeout = 5 * time.Second
	// rejectedAfter is how old a token must be for a 401 to renew it early. Its account may have been deleted and made anew.
	rejectedAfter = time.Minute
)

// Accounts is the client for the service account's namespace.
type Accounts interface {
	CreateToken(context.Context, string, *authenticationv1.TokenRequest, metav1.CreateOptions) (*authenticationv1.TokenRequest, error)
}

// Source keeps a current token, so that no request to a kubelet waits for kube-apiserver.
type Source struct {
	accounts Accounts
	name     string

	current atomic.Pointer[token]
	// tried is closed once the first request for a token has ended.
	tried    chan struct{}
	rejected chan struct{}
}

// token is immutable. Its times are on our clock. err is why the last renewal failed, if it did.
type token struct {
	value         string
	made, expires time.Time
	err           error
}

// NewSource returns a source that has no token until it is Run.
func NewSource(accounts Accounts, name string) *Source {
	s := &Source{accounts: accounts, name: name, tried: make(chan struct{}), rejected: make(chan struct{})}
	s.current.Store(&token{})
	return s
}

// Run renews the token until ctx ends.
func (s *Source) Run(ctx context.Context) {
	wait := s.renew(ctx)
	close(s.tried)
	for {
		rejected := s.rejected
		if wait == retryDelay {
			rejected = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		case <-rejected:
		}
		wait = s.renew(ctx)
	}
}

// renew returns how long to wait until the next time. If it fails, the old token stays for as long as that is valid.
func (s *Source) renew(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	now, request := time.Now(), &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	granted, err := s.accounts.CreateToken(ctx, s.name, request, metav1.CreateOptions{})
	if err != nil {
		old := *s.current.Load()
		if old.err == nil {
			klog.FromContext(ctx).Error(err, "Cannot make a token for the kubelets", "serviceAccount", s.name)
		}
		old.err = err
		s.current.Store(&old)
		return retryDelay
	}
	life := lifetime
	if seconds := granted.Spec.ExpirationSeconds; seconds != nil {
		life = time.Duration(*seconds) * time.Second // kube-apiserver may grant less
	}
	s.current.Store(&token{value: granted.Status.Token, made: now, expires: now.Add(life)})
	return max(life/3, retryDelay)
}

// Wrap returns a transport that adds the token to each request, and sends nothing while there is none.
func (s *Source) Wrap(next http.RoundTripper) http.RoundTripper { return bearer{s, next} }

type bearer struct {
	*Source
	next http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-b.tried:
	case <-request.Context().Done():
	}
	t := b.current.Load()
	if !time.Now().Before(t.expires) {
		return nil, failure.Because(sample.CauseNoToken, fmt.Errorf("service account %s: %w", b.name, cmp.Or(t.err, errors.New("its token has expired"))))
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+t.value)
	response, err := b.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized && time.Since(b.current.Load().made) >= rejectedAfter {
		select {
		case b.rejected <- struct{}{}:
		default: // a renewal is under way
		}
	}
	return response, err
}
