package api

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
)

func TestLargeListsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silence := map[string]time.Duration{}
		for i := range overload.LargeList + 1 {
			silence[fmt.Sprint("node-", i)] = 0
		}
		a := newAPI(silence)
		ctx, _ := asking(a, kubectl, "a")
		// A turn lasts as long as its context.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		const turnsOfOneUser = 4
		for range turnsOfOneUser {
			if _, list := listed(ctx, t, &pods{api: a}, metainternalversion.ListOptions{}); len(list.Items) != len(silence) {
				t.Fatalf("with a turn free, %d pods of %d are served", len(list.Items), len(silence))
			}
		}

		for name, test := range map[string]struct {
			options metainternalversion.ListOptions
			refused bool
		}{
			"a large list": {refused: true},
			"a large page": {metainternalversion.ListOptions{Limit: overload.LargeList + 1}, true},
			"a small page": {metainternalversion.ListOptions{Limit: overload.LargeList}, false},
			"a small list": {metainternalversion.ListOptions{FieldSelector: fields.ParseSelectorOrDie("metadata.name!=node-0")}, false},
		} {
			fresh := newAPI(silence) // since waiting for a turn has let the values age
			fresh.turns = a.turns
			if _, err := (&pods{api: fresh}).List(ctx, &test.options); apierrors.IsTooManyRequests(err) != test.refused {
				t.Errorf("with no turn free, %s gives the error %v", name, err)
			}
		}
	})
}
