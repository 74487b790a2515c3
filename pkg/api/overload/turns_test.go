package overload

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestOneUsersListsLeaveTurnsForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, began := NewTurns(), time.Now()
		ctx, end := context.WithCancel(t.Context())
		var mu sync.Mutex
		outcomes := map[string]int{}
		ask := func(name string, lists int) {
			for range lists {
				go func() {
					err := turns.Take(request.WithUser(ctx, &user.DefaultInfo{Name: name}))
					_, toldToRetry := apierrors.SuggestsClientDelay(err)
					mu.Lock()
					defer mu.Unlock()
					outcomes[fmt.Sprintf("%s after %s, refused %t", name, time.Since(began), apierrors.IsTooManyRequests(err) && toldToRetry)]++
				}()
			}
			synctest.Wait()
		}
		ask("greedy", 100)
		ask("modest", 1)
		time.Sleep(time.Minute)
		want := map[string]int{
			"greedy after 0s, refused false": 4, "greedy after 0s, refused true": 52, "greedy after 30s, refused true": 44, "modest after 0s, refused false": 1,
		}
		mu.Lock()
		defer mu.Unlock()
		if !maps.Equal(outcomes, want) {
			t.Errorf("the outcomes are %v", outcomes)
		}

		end()
		synctest.Wait()
		if users := len(turns.accepted.shares) + len(turns.running.shares); users != 0 || !turns.running.all.TryAcquire(listsAtOnce) {
			t.Errorf("with every request over, %d shares are remembered, or a turn is still taken", users)
		}
	})
}

func TestAShortTimeoutDoesNotEndATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := NewTurns()
		var served atomic.Int32
		slowToWrite := WithTurns(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if turns.Take(r.Context()) == nil {
				served.Add(1)
				time.Sleep(StallTimeout)
			}
		}))
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
				defer cancel()
				slowToWrite.ServeHTTP(nil, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
			})
			time.Sleep(300 * time.Millisecond)
		}
		requests.Wait()
		synctest.Wait()
		if served.Load() != listsAtOncePerUser || !turns.running.all.TryAcquire(listsAtOnce) {
			t.Errorf("%d lists were served at once, want %d, and every turn free afterwards", served.Load(), listsAtOncePerUser)
		}
	})
}
