package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const maxHeaderBytes = 64 << 10

// route is an http.Transport for one address of one node, with one client certificate.
// It speaks HTTP/1.1, because Go's HTTP/2 client costs far more CPU for each scrape.
type route struct {
	address     string
	certificate *tls.Certificate
	transport   *http.Transport
	// proxy is nil for a direct connection. proxyErr is set if the proxy settings cannot be used.
	proxy    *url.URL
	proxyErr error
}

func newRoute(node *Node, address string, certificate *tls.Certificate) *route {
	network := node.network
	r := &route{address: address, certificate: certificate}
	r.proxy, r.proxyErr = network.proxyFor(&http.Request{URL: &url.URL{Scheme: network.scheme, Host: address}})
	r.transport = &http.Transport{
		Proxy:                  http.ProxyURL(r.proxy),
		DialContext:            node.dial,
		TLSClientConfig:        network.trust.configFor(cmp.Or(network.config.ServerName, (&url.URL{Host: address}).Hostname()), node.name, certificate),
		MaxResponseHeaderBytes: maxHeaderBytes,
		// These hold only headers, and there is a pair for each node.
		ReadBufferSize: 1 << 10, WriteBufferSize: 2 << 10,
		MaxIdleConnsPerHost: int(source.Count),
		// A connection that is used in every round stays open, and a spare one goes.
		IdleConnTimeout: 2 * (network.config.Resolution + time.Second),
	}
	if r.proxy != nil && r.proxy.Scheme == "https" {
		// net/http would otherwise hold the proxy's certificate to the node's names.
		config := network.trust.configFor(r.proxy.Hostname(), r.proxy.Hostname(), certificate)
		r.transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := node.dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			secured := tls.Client(conn, config)
			if err := secured.HandshakeContext(ctx); err != nil {
				_ = conn.Close()
				return nil, err
			}
			return secured, nil
		}
	}
	return r
}

// send makes the request at the route's address, and calls onConnect when that has a connection.
// If it fails before then, another address may be worth a try.
func (r *route) send(request *http.Request, onConnect func()) (_ *http.Response, hadConnection bool, _ *source.Failure) {
	if r.proxyErr != nil {
		return nil, false, failedAt(source.StageConnect, holdfast.CauseUnreachable, r.proxyErr.Error())
	}
	progress := ProgressOf(request.Context()) // net/http's errors do not tell how far a request got
	began := time.Now()
	ctx := httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GetConn: func(string) {
			// net/http asks again when a reused connection turns out dead. Its siblings most likely are too.
			if progress.Stage() == source.StageHeaders {
				r.transport.CloseIdleConnections()
			}
			progress.Reach(source.StageConnect)
		},
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
			if err != nil {
				// The request may have taken another connection meanwhile.
				progress.stage.CompareAndSwap(uint32(source.StageConnect), uint32(source.StageHandshake))
			}
		},
		GotConn: func(info httptrace.GotConnInfo) {
			progress.Reach(source.StageHeaders)
			if !info.Reused {
				progress.Connected(time.Since(began))
			}
			claim(info.Conn)
			onConnect()
		},
		GotFirstResponseByte: func() {
			if request.Context().Err() == nil { // a server may answer our hanging up
				progress.Reach(source.StageBody)
			}
		},
	})
	addressed, target := request.WithContext(ctx), *request.URL
	addressed.URL, target.Host = &target, r.address

	progress.Reach(source.StageConnect)
	response, err := r.transport.RoundTrip(addressed)
	switch reached := progress.Stage(); {
	case err == nil:
		return response, true, nil
	case reached >= source.StageHeaders:
		return nil, true, requestFailure(ctx, err, reached)
	default:
		failure := r.connectFailure(err, reached)
		failure.TimedOut = errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
		return nil, false, failure
	}
}
