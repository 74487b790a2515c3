package kubeletsim

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

// What kubelet 1.34.3 said after two minutes with its calls for stats hung, and at once with containerd killed.
var (
	errRuntimeHung    = errors.New("failed to list all container stats: rpc error: code = DeadlineExceeded desc = context deadline exceeded")
	errRuntimeCrashed = errors.New("failed to get pod or container map: failed to list all containers: rpc error: code = Unavailable desc = " +
		`connection error: desc = "transport: Error while dialing: dial unix /run/containerd/containerd.sock: connect: connection refused"`)
)

// probesText is the whole answer of a node on which no container has a health check.
const probesText = `# HELP process_start_time_seconds [ALPHA] Start time of the process since unix epoch in seconds.
# TYPE process_start_time_seconds gauge
process_start_time_seconds 1.8e+09
`

// ServeHTTP answers as a kubelet does once it has authorized the caller.
func (k *Kubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, faults, known := k.admit(r.URL.Path)
	if !known {
		http.NotFound(w, r)
		return
	}
	fault := combine(faults, request)
	err := k.await(r.Context(), request.Endpoint, fault.Delay)
	if fault.RuntimeError {
		err = errRuntimeCrashed
	}
	k.sleep(r.Context(), k.spec.Latency[request.Endpoint])

	switch {
	case fault.Status != 0 && fault.NoBody:
		w.WriteHeader(fault.Status)
	case fault.Status != 0:
		http.Error(w, http.StatusText(fault.Status), fault.Status)
	case request.Endpoint == Probes:
		_, _ = io.WriteString(w, probesText)
	case fault.NeedsWildcard && !strings.Contains(r.Header.Get("Accept"), "*/*"):
		w.WriteHeader(http.StatusNotAcceptable)
	case fault.Body == Redirect:
		http.Redirect(w, r, "/redirected", http.StatusFound)
	case err != nil && request.Endpoint == Summary:
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "Internal Error: failed to list pod stats: "+err.Error())
	case err != nil:
		k.reply(w, r, request.Endpoint, nil, fault)
	default:
		stats := k.stats(request)
		fault.Edit(stats)
		k.sleep(r.Context(), fault.Lag)
		k.reply(w, r, request.Endpoint, stats, fault)
	}
}

// admit counts a request, and returns the faults in force when it arrived.
func (k *Kubelet) admit(path string) (_ Request, _ []ReplyFault, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var endpoint Endpoint
	switch path {
	case cmp.Or(k.spec.ResourcePath, Resource.Path()):
		endpoint = Resource
	case Summary.Path():
		endpoint = Summary
	case Cadvisor.Path():
		endpoint = Cadvisor
	case Probes.Path():
		endpoint = Probes
	default:
		k.counts.Strays++
		return Request{}, nil, false
	}
	request := Request{Endpoint: endpoint, Number: k.faultsSeen[endpoint], Elapsed: time.Since(k.faultsSet)}
	k.faultsSeen[endpoint]++
	if endpoint == Probes {
		k.counts.Pings++
	} else {
		k.counts.Requests[endpoint]++
	}
	return request, k.faults.Replies, true
}

func (k *Kubelet) stats(request Request) *Stats {
	k.mu.Lock()
	defer k.mu.Unlock()
	stats := k.read(time.Now())
	stats.Request = request
	return stats
}

// await spends the time that an endpoint needs, and returns why it then has no stats, or nil.
func (k *Kubelet) await(ctx context.Context, endpoint Endpoint, delay time.Duration) error {
	if endpoint == Cadvisor || endpoint == Probes {
		if !k.sleep(ctx, delay) {
			return context.Canceled
		}
		return nil
	}
	if endpoint == Resource {
		// A Prometheus collector is given no context, so its call outlives a hang-up.
		ctx = context.WithoutCancel(ctx)
	}
	k.countWaiting(+1)
	defer k.countWaiting(-1)
	if !k.sleep(ctx, delay) {
		return errRuntimeHung
	}
	return k.callRuntime(ctx)
}

func (k *Kubelet) countWaiting(change int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.counts.Waiting += change
	k.counts.PeakWaiting = max(k.counts.PeakWaiting, k.counts.Waiting)
}

func (k *Kubelet) sleep(ctx context.Context, delay time.Duration) bool {
	if delay == 0 {
		return true
	}
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
	case <-k.closed:
	}
	return false
}

func (k *Kubelet) callRuntime(ctx context.Context) error {
	deadline := time.Now().Add(k.spec.RuntimeTimeout)
	for {
		k.mu.Lock()
		state, changed := k.faults.Runtime, k.faultsChanged
		k.mu.Unlock()
		switch state {
		case Healthy:
			return nil
		case Crashed:
			return errRuntimeCrashed
		}
		select {
		case <-changed:
			continue
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
		case <-k.closed:
		}
		return errRuntimeHung
	}
}
