package cluster

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/rest/fake"
	"k8s.io/klog/v2"
)

func TestTheViewIsLostOnlyWhileNoWatchStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		expect := func(after time.Duration, when string, want time.Time) {
			t.Helper()
			time.Sleep(after)
			if got := c.LostSince(time.Now()); !got.Equal(want) {
				t.Errorf("%s, the view is lost since %s, want %s", when, got, want)
			}
		}
		c.nodes.watchHealth.track(watch.NewFake())
		pods := c.pods.watchHealth.track(watch.NewFake())
		expect(time.Hour, "with both watches open", time.Time{})

		pods.Stop()
		ended := time.Now()
		expect(5*time.Second, "between two watches", time.Time{})
		for range 10 {
			c.pods.watchHealth.track(watch.NewEmptyWatch()).Stop()
			time.Sleep(5 * time.Second)
		}
		expect(0, "after watches that ended at once", ended)

		c.pods.watchHealth.track(watch.NewFake())
		expect(provenAfter, "once one stays open", time.Time{})
	})
}

func TestAWatchThatNeverOpensIsLost(t *testing.T) {
	// The library's handlers of errors pace themselves by the real clock.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	defer func() { utilruntime.ErrorHandlers = handlers }()

	synctest.Test(t, func(t *testing.T) {
		const listTakes = time.Minute
		onlyLists := fake.CreateHTTPClient(func(r *http.Request) (*http.Response, error) {
			if r.URL.Query().Has("watch") {
				return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
			}
			select {
			case <-time.After(listTakes):
			case <-r.Context().Done():
			}
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(encodeList(t, &corev1.PodList{})))}, nil
		})
		client, err := corev1client.NewForConfigAndClient(&rest.Config{Host: "127.0.0.1"}, onlyLists)
		if err != nil {
			t.Fatal(err)
		}
		c, listed := New(), time.Now().Add(listTakes)
		go c.Run(klog.NewContext(t.Context(), klog.Logger{}), client.RESTClient(), "")

		time.Sleep(listTakes - time.Second)
		if since := c.LostSince(time.Now()); !since.IsZero() {
			t.Errorf("during the first list, the view is lost since %s", since)
		}
		time.Sleep(5 * time.Minute)
		if since := c.LostSince(time.Now()); !since.Equal(listed) {
			t.Errorf("the view is lost since %s, want %s", since, listed)
		}
	})
}
