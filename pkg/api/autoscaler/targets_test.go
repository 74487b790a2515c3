package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	"k8s.io/klog/v2"
)

// apiServer has HPAs in the namespace "shop", and the scales of their targets. test/e2e has the real one.
type apiServer struct {
	autoscalingclient.HorizontalPodAutoscalerInterface
	*testing.T
	targets *Targets

	mu      sync.Mutex
	watcher *watch.RaceFreeFakeWatcher
	// selectors is by the target's name.
	selectors            map[string]string
	watchErr, scaleErr   error
	requests, scaleReads int
}

func withAPIServer(t *testing.T, test func(*apiServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &apiServer{T: t, selectors: map[string]string{"web": "app=web", "api": "app=api"}}
		s.targets = newTargets(s, s.selectorOf)
		go s.targets.Run(klog.NewContext(t.Context(), klog.Logger{}))
		test(s)
	})
}

func (s *apiServer) List(context.Context, metav1.ListOptions) (*autoscalingv2.HorizontalPodAutoscalerList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	return &autoscalingv2.HorizontalPodAutoscalerList{Items: []autoscalingv2.HorizontalPodAutoscaler{*newHPA("web", "web", 50)}}, nil
}

func (s *apiServer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests++; options.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("lists cannot be streamed")
	}
	s.watcher = watch.NewRaceFreeFake()
	return s.watcher, s.watchErr
}

func (s *apiServer) selectorOf(_ context.Context, _ string, target autoscalingv2.CrossVersionObjectReference) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scaleReads++
	selector, exists := s.selectors[target.Name]
	if s.scaleErr != nil {
		return "", s.scaleErr
	} else if !exists {
		return "", apierrors.NewNotFound(schema.GroupResource{}, target.Name)
	}
	return selector, nil
}

func newHPA(name, target string, percent int32) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: target},
			Metrics: []autoscalingv2.MetricSpec{
				{Resource: &autoscalingv2.ResourceMetricSource{Name: "cpu", Target: autoscalingv2.MetricTarget{AverageUtilization: &percent}}},
			},
		},
	}
}

// after makes a change, and lets some time pass.
func (s *apiServer) after(pause time.Duration, change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	time.Sleep(pause)
	synctest.Wait()
}

// expect sends a query, and wants the percentages of its targets, and a part of the problem.
func (s *apiServer) expect(selector, percentages, problem string) {
	s.Helper()
	var got []float64
	for _, target := range s.targets.Of("shop", selector) {
		got = append(got, target.Percent)
	}
	if err := s.targets.Problem(); fmt.Sprint(got) != percentages || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
		s.Errorf("%s has the targets %v and the problem %v, want %s and %q", selector, got, err, percentages, problem)
	}
	synctest.Wait()
}

func TestTargetsFollowTheHPAs(t *testing.T) {
	withAPIServer(t, func(s *apiServer) {
		s.after(time.Hour, func() {})
		if s.requests > 0 {
			s.Errorf("%d requests were made before any HPA asked", s.requests)
		}
		s.after(time.Second, s.targets.Need)
		s.expect("app=web", "[50]", "")
		s.after(0, func() { s.watcher.Modify(newHPA("web", "web", 80)) })
		s.expect("app=web", "[80]", "")
		if s.scaleReads != 1 {
			s.Errorf("one scale was read %d times", s.scaleReads)
		}

		s.after(0, func() { s.watcher.Add(newHPA("second", "web", 10)) })
		s.expect("app=web", "[]", "")
		s.after(0, func() { s.watcher.Modify(newHPA("second", "api", 10)) })
		s.expect("app=web", "[80]", "")
		s.expect("app=api", "[10]", "")
		s.after(0, func() { s.watcher.Delete(newHPA("second", "api", 10)) })
		s.expect("app=api", "[]", "")
	})
}

func TestASelectorThatHasChangedIsReadAgain(t *testing.T) {
	withAPIServer(t, func(s *apiServer) {
		delete(s.selectors, "web")
		s.after(time.Second, s.targets.Need)
		for _, selector := range []string{"app=web", "app=web,tier=front"} {
			s.after(doubtedAfter+time.Second, func() { s.selectors["web"] = selector })
			s.expect(selector, "[]", "")
			s.expect(selector, "[50]", "")
		}
		reads := s.scaleReads
		for range 100 {
			s.expect("app=of-no-hpa", "[]", "")
		}
		if s.scaleReads != reads {
			s.Errorf("queries that match no HPA made %d more reads at once", s.scaleReads-reads)
		}
	})
}

func TestTargetsThatCannotBeReadAreUnknownUntilTheyCan(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("by RBAC"))
	for problem, errs := range map[string]struct{ watch, scale error }{
		"it lacks list and watch on horizontalpodautoscalers": {watch: forbidden},
		"it lacks get on */scale":                             {scale: forbidden},
		"fail, as its log shows":                              {scale: apierrors.NewInternalError(errors.New("etcd"))},
	} {
		withAPIServer(t, func(s *apiServer) {
			s.after(time.Second, func() { s.watchErr, s.scaleErr = errs.watch, errs.scale; s.targets.Need() })
			s.expect("app=web", "[]", problem)
			s.after(2*time.Minute, func() { s.watchErr, s.scaleErr = nil, nil })
			s.expect("app=web", "[50]", "")
		})
	}
}

func TestASelectorOutlastsAFailureToReadItAgain(t *testing.T) {
	withAPIServer(t, func(s *apiServer) {
		s.after(time.Second, s.targets.Need)
		s.after(trustedFor, func() { s.scaleErr = apierrors.NewInternalError(errors.New("etcd")) })
		s.targets.Of("shop", "app=web")
		synctest.Wait()
		s.expect("app=web", "[50]", "fail, as its log shows")
	})
}
