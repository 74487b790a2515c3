package overload

import (
	"net"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// StallTimeout is how long a client may leave the next piece of its answer unread. Pieces are about 64 KiB.
//
// The library's request timeout cannot end a write that is blocked, so each write gets a deadline. A client can
// stall in two places: in the connection, by not reading from it, or in one HTTP/2 stream, by granting it no window.
const StallTimeout = 10 * time.Second

// CutOffStalledConnections gives every write to the listener's connections a deadline.
func CutOffStalledConnections(l net.Listener) net.Listener { return impatientListener{l} }

type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(StallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// CutOffStalledStreams gives every write of an HTTP/2 answer a deadline. It must be the outermost handler.
func CutOffStalledStreams(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor < 2 {
			next.ServeHTTP(w, r)
			return
		}
		stream := impatientStream{w}
		defer stream.setDeadline(true) // for what the server still has in its buffer
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(stream), r)
	})
}

type impatientStream struct{ http.ResponseWriter }

func (s impatientStream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// Write clears the deadline afterwards, because it would end the stream even while nothing is being written.
func (s impatientStream) Write(data []byte) (int, error) {
	s.setDeadline(true)
	defer s.setDeadline(false)
	return s.ResponseWriter.Write(data)
}

func (s impatientStream) Flush() {
	s.setDeadline(true)
	defer s.setDeadline(false)
	_ = http.NewResponseController(s.ResponseWriter).Flush() // the next write reports a stream that has ended
}

func (s impatientStream) setDeadline(on bool) {
	var deadline time.Time
	if on {
		deadline = time.Now().Add(StallTimeout)
	}
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(deadline) // HTTP/2 streams always take one
}
