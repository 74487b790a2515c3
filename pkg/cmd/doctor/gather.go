package doctor

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	// examinationTimeout bounds a whole run. What is left by then is reported as unknown.
	examinationTimeout    = 2 * time.Minute
	maxConcurrentRequests = 16
)

// gatherer reads facts. It decides what is worth reading, and words nothing.
type gatherer struct {
	*facts
	client *client.Client
	// kinds reads discovery when it is first called.
	kinds func() (meta.RESTMapper, error)
	// mu guards pods, targetsUnknown and workloadErrs, while several things are read at once.
	mu sync.Mutex
}

func gather(ctx context.Context, c *client.Client, subject Subject) *facts {
	ctx, cancel := context.WithTimeout(ctx, examinationTimeout)
	defer cancel()
	g := &gatherer{client: c, facts: &facts{Subject: subject, now: time.Now().UTC().Truncate(time.Second), pods: map[string][]*pod{}, workloadErrs: map[string]error{}}}
	g.kinds = sync.OnceValues(func() (meta.RESTMapper, error) {
		groups, err := restmapper.GetAPIGroupResources(c.Discovery())
		return restmapper.NewDiscoveryRESTMapper(groups), err
	})
	if g.HPAYAML != removeMirrors { // which must work with holdfast gone, and with no permission but to list HPAs
		g.readAPIs(ctx)
	}
	switch {
	case g.HPAYAML != "":
		g.subjectErr = g.readAutoscalers(ctx)
	case g.server == serverUnknown:
	case g.Autoscaler != "":
		g.readAutoscaler(ctx)
	case g.Pod != "":
		g.readPod(ctx)
	case g.Node != "":
		g.readNode(ctx)
		g.readWorkloads(ctx)
	default:
		g.readNodes(ctx)
		g.readWorkloads(ctx)
	}
	return g.facts
}

// forEach reads for every item, also once the time is up, so that each has an answer or an error.
func forEach[T any](ctx context.Context, items []T, read func(T)) {
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), maxConcurrentRequests, len(items), func(i int) { read(items[i]) })
}
