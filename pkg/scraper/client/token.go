package client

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
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	// A token is renewed after a third of its life.
	tokenLifetime = 30 * time.Minute
	// tokenRetryDelay is the least time between two requests to kube-apiserver, however many kubelets reject the token meanwhile.
	tokenRetryDelay     = 5 * time.Second
	tokenRequestTimeout = 5 * time.Second
)

// Accounts is the client for the service account's namespace.
type Accounts interface {
	CreateToken(context.Context, string, *authenticationv1.TokenRequest, metav1.CreateOptions) (*authenticationv1.TokenRequest, error)
}

// Reviews is the client that asks kube-apiserver whether a token is valid.
type Reviews interface {
	Create(context.Context, *authenticationv1.TokenReview, metav1.CreateOptions) (*authenticationv1.TokenReview, error)
}

// Tokens gives kubelets short-lived tokens of a service account that may do nothing but read their metrics.
// It keeps a current one, so that no request to a kubelet waits for kube-apiserver.
//
// Any token that a kubelet accepts also works at kube-apiserver. So whoever poses as a kubelet gets all that its token may do.
type Tokens struct {
	accounts Accounts
	reviews  Reviews
	name     string

	current atomic.Pointer[token]
	// tried is closed once the first request for a token has ended.
	tried chan struct{}
	// rejected tells Run that a kubelet has answered 401.
	rejected chan struct{}
}

// token is immutable. Its time is on our clock. err is why the last renewal failed, if it did.
type token struct {
	value   string
	expires time.Time
	err     error
}

// NewTokens returns Tokens that have none until they are Run.
func NewTokens(accounts Accounts, reviews Reviews, name string) *Tokens {
	s := &Tokens{accounts: accounts, reviews: reviews, name: name, tried: make(chan struct{}), rejected: make(chan struct{}, 1)}
	s.current.Store(&token{})
	return s
}

// Run renews the token until ctx ends.
func (s *Tokens) Run(ctx context.Context) {
	renewAt := time.Now().Add(s.renew(ctx))
	close(s.tried)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(renewAt)):
		case <-s.rejected:
			if !s.isRevoked(ctx) {
				return // it is that kubelet's own trouble
			}
			s.current.Store(&token{err: s.current.Load().err})
		}
		renewAt = time.Now().Add(s.renew(ctx))
	}, tokenRetryDelay)
}

// isRevoked reports whether kube-apiserver says that the token is no longer valid, as when its account has been deleted.
func (s *Tokens) isRevoked(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, tokenRequestTimeout)
	defer cancel()
	review, err := s.reviews.Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: s.current.Load().value}}, metav1.CreateOptions{})
	return err == nil && !review.Status.Authenticated
}

// renew returns how long to wait until the next time. If it fails, the old token stays for as long as that is valid.
func (s *Tokens) renew(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, tokenRequestTimeout)
	defer cancel()
	now, request := time.Now(), &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	granted, err := s.accounts.CreateToken(ctx, s.name, request, metav1.CreateOptions{})
	if err != nil {
		old := *s.current.Load()
		if old.err == nil {
			klog.FromContext(ctx).Error(err, "Cannot make a token for the kubelets", "serviceAccount", s.name)
		}
		old.err = err
		s.current.Store(&old)
		return 0
	}
	life := tokenLifetime
	if seconds := granted.Spec.ExpirationSeconds; seconds != nil {
		life = time.Duration(*seconds) * time.Second // kube-apiserver may grant less
	}
	s.current.Store(&token{value: granted.Status.Token, expires: now.Add(life)})
	return life / 3
}

// Wrap returns a transport that adds the token to each request, and sends nothing while there is none.
func (s *Tokens) Wrap(next http.RoundTripper) http.RoundTripper { return bearer{s, next} }

type bearer struct {
	*Tokens
	next http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-b.tried:
	case <-request.Context().Done():
	}
	t := b.current.Load()
	if !time.Now().Before(t.expires) {
		return nil, source.NewFailure(holdfast.CauseNoToken, fmt.Sprintf("service account %s: %v", b.name, cmp.Or(t.err, errors.New("its token is no longer valid"))))
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+t.value)
	response, err := b.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		select {
		case b.rejected <- struct{}{}:
		default: // Run has been told already
		}
	}
	return response, err
}
