package api

import (
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func TestAllocationsOfOneList(t *testing.T) {
	const nodes, most = 400, 50 // and so none for each pod
	silentFor := map[string]time.Duration{}
	for i := range nodes {
		silentFor[fmt.Sprint("node-", i)] = 0
	}
	a, codecs := newAPI(silentFor), encoding.Wrap(serializer.NewCodecFactory(NewScheme()))
	ctx, _ := asking(a, kubectl, "")

	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		info, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaType)
		encoder := codecs.EncoderForVersion(info.Serializer, holdfast.Standard)
		// The race detector makes pools forget, so the best of several is what counts.
		fewest := math.Inf(1)
		for range 10 {
			fewest = min(fewest, testing.AllocsPerRun(1, func() {
				list, err := (&pods{api: a}).List(ctx, &metainternalversion.ListOptions{})
				if err != nil || len(list.(*encoding.List).Items) != 2*nodes || encoder.Encode(list, io.Discard) != nil {
					t.Fatalf("the list is not whole: %v", err)
				}
			}))
		}
		t.Logf("%s: %.0f allocations", mediaType, fewest)
		if fewest > most {
			t.Errorf("a list of %d pods as %s allocates %.0f times, want at most %d", 2*nodes, mediaType, fewest, most)
		}
	}
}
