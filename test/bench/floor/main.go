// Floor fetches what a metrics server must fetch, and discards it. No server can cost less.
//
// It reads one URL a line from its input, and prints a line once it has fetched each of them.
// It uses only the standard library, and neither unpacks nor parses a body.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"
)

// These are as in holdfast: how many nodes are first contacted at once, the time between two groups' rounds, and GOGC.
const (
	atOnce    = 100
	phaseStep = 500 * time.Millisecond
	gcPercent = 65
)

func main() {
	authority := flag.String("ca", "", "`file` with the authority that signs the kubelets' certificates")
	resolution := flag.Duration("resolution", 15*time.Second, "time between two requests to one node")
	flag.Parse()
	debug.SetGCPercent(gcPercent)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(*authority)))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ReadBufferSize: 1 << 10, WriteBufferSize: 2 << 10}
	urls := strings.Fields(string(must(io.ReadAll(os.Stdin))))

	var first sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for _, url := range urls {
		turns <- struct{}{}
		first.Go(func() {
			fetch(transport, url)
			<-turns
		})
	}
	first.Wait()
	fmt.Println("fetched", len(urls))

	groups, ticks := int(*resolution/phaseStep), time.Tick(phaseStep)
	for group := 0; ; group = (group + 1) % groups {
		<-ticks
		for i := group; i < len(urls); i += groups {
			go fetch(transport, urls[i])
		}
	}
}

func fetch(transport *http.Transport, url string) {
	request := must(http.NewRequest(http.MethodGet, url, http.NoBody))
	request.Header.Set("Accept-Encoding", "gzip") // which keeps net/http from unpacking the body
	response, err := transport.RoundTrip(request)
	if err != nil {
		log.Fatal(err)
	}
	size := must(io.Copy(io.Discard, response.Body))
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Fatalf("%s gave status %d and %d bytes", url, response.StatusCode, size)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
