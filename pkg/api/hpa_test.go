package api

import (
	"testing"
	"testing/synctest"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
)

// With no targets known, the HPA's query lacks the pod that is briefly stale. test/e2e has it with targets.
func TestWhichListsAreTheHPAs(t *testing.T) {
	const (
		k3s             = "k3s/v1.34.1+k3s1 (linux/amd64) kubernetes/abc/system:serviceaccount:kube-system:horizontal-pod-autoscaler"
		forHPA, asUsual = "a/fresh", "a/blip a/fresh"
	)
	unread, err := autoscaler.NewTargets(&rest.Config{})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ userAgent, selector, want string }{
		{controller, "!other", forHPA},
		{k3s, "!other", forHPA},
		{controller, "", asUsual},
		{"vpa-recommender/v1.5.0", "!other", asUsual},
	} {
		synctest.Test(t, func(t *testing.T) {
			a := mixedAPI()
			a.config.Targets = unread
			selector, err := labels.Parse(test.selector)
			if err != nil {
				t.Fatal(err)
			}
			ctx, _ := asking(a, test.userAgent, "a")
			if got, _ := listed(ctx, t, &pods{api: a}, metainternalversion.ListOptions{LabelSelector: selector}); got != test.want {
				t.Errorf("%q is served %q for the selector %q, want %q", test.userAgent, got, test.selector, test.want)
			}
			if a.lostPods.lackedTargetsLately() != (test.want == forHPA) {
				t.Errorf("after the list by %q, the gauge of unknown targets is wrong", test.userAgent)
			}
			if time.Sleep(time.Minute); a.lostPods.lackedTargetsLately() {
				t.Error("the gauge of unknown targets stays up")
			}
		})
	}
}
